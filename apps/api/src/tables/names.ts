import type { TableRow } from '@laketender/store/rows/models';
import type { Store } from '@laketender/store/store';
import { ConflictException, UnprocessableEntityException } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';

type Kind = 'table' | 'view' | 'snapshot';

/**
 * Throws if the name is taken. Tables, views and snapshots share one namespace in SQL, which ignores letter
 * case.
 */
export async function checkNameIsFree(
  store: Store,
  name: string,
  among: Kind[] = ['table', 'view', 'snapshot'],
): Promise<void> {
  for (const kind of among) if (await store.catalog.isNameTaken(kind, name)) throw nameTaken(kind, name);
}

export function nameTaken(kind: Kind, name: string): ConflictException {
  return new ConflictException(`A ${kind} is already named "${name}".`);
}

export async function tableNamed(store: Store, name: string, caller: Teams): Promise<TableRow> {
  const table = await store.tables.findOwned(name, caller.teams);
  if (!table) throw new UnprocessableEntityException(`No table is named "${name}".`);
  return table;
}
