import { VARIABLES } from '../../apps/cli/src/server/variables.ts';
import { z } from 'zod';
import { code, GENERATED, tableOf } from './markdown.ts';

const HEADINGS = {
  service: '`up`, `api` and `worker`',
  servers: '`api` and `worker`',
  api: '`up` and `api`',
  worker: '`up` and `worker`',
  commands: 'The commands on one table, and the jobs of `up` and `worker`',
};

/** The blocks of docs/reference/variables.md. */
export function variablesPage(): string[] {
  return [
    GENERATED,
    '# Environment variables',
    'A variable that is empty counts as unset, unless its description says otherwise. The service does not start with ' +
      'one that it cannot use: it names it, and exits with status 2. Each store also reads [variables of its own](../guides/storage.md#credentials).',
    ...Object.entries(VARIABLES).flatMap(([group, { shape }]) => [
      `## ${HEADINGS[group]}`,
      tableOf(
        ['Variable', 'Default', 'Description'],
        Object.entries<z.ZodType>(shape).map(([name, schema]) => [
          code(name),
          schema instanceof z.ZodDefault ? code(String(schema.parse(undefined))) : '',
          schema.description,
        ]),
      ),
    ]),
  ];
}
