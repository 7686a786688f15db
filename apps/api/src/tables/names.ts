import type { TableRow } from '@laketender/store/rows';
import type { Store } from '@laketender/store/store';
import { ConflictException, UnprocessableEntityException } from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';

type Kind = 'table' | 'view' | 'snapshot';

/**
 * Throws if the name is taken. Tables, views and snapshots share one namespace in SQL, which ignores letter
 * case.
 */
export async function checkNameIsFree(
  { db }: Store,
  name: string,
  among: Kind[] = ['table', 'view', 'snapshot'],
): Promise<void> {
  const where = { name: { equals: name.replace(/[\\%_]/g, '\\$&'), mode: 'insensitive' } } as const;
  const counts = {
    table: () => db.table.count({ where }),
    view: () => db.view.count({ where }),
    snapshot: () => db.snapshot.count({ where }),
  };
  for (const kind of among) if ((await counts[kind]()) > 0) throw nameTaken(kind, name);
}

export function nameTaken(kind: Kind, name: string): ConflictException {
  return new ConflictException(`A ${kind} is already named "${name}".`);
}

export async function tableNamed({ db }: Store, name: string, caller: Teams): Promise<TableRow> {
  const table = await db.table.findUnique({ where: { name, ...tablesOf(caller) } });
  if (!table) throw new UnprocessableEntityException(`No table is named "${name}".`);
  return table;
}
