import type { Page } from '@laketender/contracts/paging';
import { tableNameSchema, type TableQuery } from '@laketender/contracts/tables';
import type { TableDetails } from '@laketender/store/repositories/table-repository';
import type { Store } from '@laketender/store/store';
import { z } from 'zod';
import type { Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';

const CURSOR = /^(\d{1,18}) (.*)$/s;
const cursorSchema = z.string().refine((key) => tableNameSchema.safeParse(CURSOR.exec(key)?.[2]).success);

export async function listTables(
  store: Store,
  { cursor, limit, sort, order = sort === 'name' ? 'asc' : 'desc', ...filter }: TableQuery,
  { teams }: Teams,
): Promise<Page<TableDetails>> {
  const [, digits, name] = CURSOR.exec(keyAfter(cursor, cursorSchema) ?? '') ?? [];
  const after = name === undefined ? undefined : { sortValue: Number(digits), name };
  const rows = await store.tables.list({ filter, teams, sort, order, after, limit: limit + 1 });
  return toPage(rows, limit, (row) => `${row.sortValue} ${row.name}`);
}
