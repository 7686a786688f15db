import { HEALTHS } from '@laketender/contracts/decisions';
import type { Page } from '@laketender/contracts/paging';
import { tableNameSchema, type TableFilter, type TableQuery } from '@laketender/contracts/tables';
import type { Prisma } from '@laketender/store/models';
import type { TableRow } from '@laketender/store/rows';
import type { Store } from '@laketender/store/store';
import { z } from 'zod';
import { tablesOf, type Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';

type Row = Omit<TableRow, 'facts'>;
type Beyond = 'gt' | 'lt';

/** A sort order of tables by a number, which the cursor carries. Ties are broken by name. */
interface Sort {
  column: keyof Row;
  valueOf(row: Row): number;
  where(comparison: Beyond | `${Beyond}e`, value: number): Prisma.TableWhereInput;
}

const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');
const SIGNS = { lt: [-1], lte: [-1, 0], gte: [0, 1], gt: [1] };
const MAX_INT = 2 ** 31 - 1;

const SORTS: Record<Exclude<TableQuery['sort'], 'name'>, Sort> = {
  backlog: {
    column: 'logBytes',
    valueOf: (row) => row.logBytes,
    where: (is, value) => ({ logBytes: { [is]: value } }),
  },
  size: { column: 'bytes', valueOf: (row) => row.bytes, where: (is, value) => ({ bytes: { [is]: value } }) },
  smallFiles: {
    column: 'smallFiles',
    valueOf: (row) => row.smallFiles,
    where: (is, value) => ({ smallFiles: { [is]: Math.min(value, MAX_INT) } }),
  },
  health: {
    column: 'health',
    valueOf: (row) => HEALTHS.indexOf(row.health),
    where: (is, value) => ({
      health: { in: HEALTHS.filter((_health, rank) => SIGNS[is].includes(Math.sign(rank - value))) },
    }),
  },
  lastWrite: {
    column: 'lastWriteAt',
    valueOf: (row) => row.lastWriteAt.getTime(),
    where: (is, value) => ({ lastWriteAt: { [is]: new Date(Math.min(value, LAST_MS)) } }),
  },
};

const CURSOR = /^(\d{1,18}) (.*)$/s;
const cursorSchema = z.string().refine((key) => tableNameSchema.safeParse(CURSOR.exec(key)?.[2]).success);

/** Lists tables. Each numeric sort has a database index for its descending order, which is the default. */
export async function listTables(
  { db }: Store,
  { cursor, limit, sort: by, order: given, ...filter }: TableQuery,
  caller: Teams,
): Promise<Page<Row>> {
  const sort = by === 'name' ? undefined : SORTS[by];
  const order = given ?? (sort ? 'desc' : 'asc');
  const rows = await db.table.findMany({
    where: {
      AND: [
        { ...tablesOf(caller) },
        tablesMatching(filter),
        following(cursor, sort, order === 'asc' ? 'gt' : 'lt'),
      ],
    },
    orderBy: sort ? [{ [sort.column]: order }, { name: 'asc' }] : { name: order },
    omit: { facts: true },
    take: limit + 1,
  });
  return toPage(rows, limit, (row) => `${sort?.valueOf(row) ?? 0} ${row.name}`);
}

export function tablesMatching({
  search,
  tag,
  paused,
  missesObjective,
  ...equal
}: TableFilter): Prisma.TableWhereInput {
  return {
    ...equal,
    // Prisma passes the text to LIKE as it is, so wildcards are escaped here.
    name: { contains: search?.replace(/[\\%_]/g, '\\$&'), mode: 'insensitive' },
    tags: tag === undefined ? undefined : { has: tag },
    paused: paused === undefined ? undefined : paused === 'true',
    missesObjective: missesObjective === undefined ? undefined : missesObjective === 'true',
  };
}

function following(
  cursor: string | undefined,
  sort: Sort | undefined,
  beyond: Beyond,
): Prisma.TableWhereInput {
  const [, digits, name] = CURSOR.exec(keyAfter(cursor, cursorSchema) ?? '') ?? [];
  if (name === undefined) return {};
  if (!sort) return { name: { [beyond]: name } };
  const value = Number(digits);
  const isBeyond = { OR: [sort.where(beyond, value), { name: { gt: name } }] };
  // The first condition is a bound at which an index scan can start. A condition with an OR in it is not.
  return { AND: [sort.where(`${beyond}e`, value), isBeyond] };
}
