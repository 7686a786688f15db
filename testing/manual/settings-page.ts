import { settingsSchema } from '@laketender/contracts/settings';
import { formatBytes } from '@laketender/policy/format';
import { BUILT_IN_PROFILES, DEFAULTS } from '@laketender/policy/profiles/built-in';
import { z } from 'zod';
import { code, GENERATED, tableOf } from './markdown.ts';

const PROFILES = ['olap', 'etl'];

/** The blocks of docs/reference/profile-settings.md. */
export function settingsPage(): string[] {
  const levels = [DEFAULTS, ...PROFILES.map((name) => BUILT_IN_PROFILES[name].settings)];
  return [
    GENERATED,
    '# Profile settings',
    "These are the settings of a [profile](../guides/profiles.md), and of a table's `overrides`, such as " +
      '`{"compaction": {"deltaCommits": 3}}`. An empty cell means the default. Sizes are given in bytes.',
    ...Object.entries(settingsSchema.shape).flatMap(([section, { shape }]) => [
      `## ${code(section)}`,
      tableOf(
        ['Setting', 'Default', ...PROFILES.map(code), 'Description'],
        Object.entries<z.ZodType>(shape).map(([name, schema]) => [
          code(name),
          ...levels.map((level) => cellOf(name, level[section]?.[name])),
          descriptionOf(schema),
        ]),
      ),
    ]),
  ];
}

function cellOf(name: string, value: unknown): string {
  if (value === undefined) return '';
  if (value === null || Array.isArray(value)) return value?.join(', ') || 'None';
  return /bytes/i.test(name) ? formatBytes(Number(value)) : code(String(value));
}

function descriptionOf(schema: z.ZodType): string {
  if (schema instanceof z.ZodNullable && !schema.description) return descriptionOf(schema.unwrap());
  const choices = schema instanceof z.ZodEnum ? ` One of ${schema.options.map(code).join(', ')}.` : '';
  return `${schema.description}${choices}`;
}
