import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { DuckDbSession } from '../duckdb/session.ts';
import { text } from '../duckdb/sql.ts';
import { mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { storedColumn } from '../read/relation.ts';
import type { Destination } from './destination.ts';

/** A file group that a write can change. Its index in `Routing.targets` is its `grp` in SQL. */
export interface Target {
  partition: string;
  fileId: string;
  /** Null for a file group that the write creates. */
  stored: { group: FileGroup; slice: FileSlice } | null;
  /** Whether the group gets keys that are new to it. Hudi's indexes find such keys only in base files. */
  takesInserts: boolean;
}

/**
 * What the steps of routing share. Their data is in these tables of the DuckDB session:
 * - `events`: the batch's records that still apply. Records with the same `scope` and `key` are of one row.
 * - `places`: for each such key, the groups that hold or held it. `is_live` is true until found otherwise.
 * - `deletes`: the keys that each group loses.
 */
export interface Routing {
  db: DuckDbSession;
  shape: TableShape;
  destination: Destination;
  targets: Target[];
}

export const ROUTING_TASK = 'find the file groups of the keys';

export const NEW_PLACES =
  'CREATE OR REPLACE TEMP TABLE places (scope VARCHAR, key VARCHAR, part VARCHAR, grp INTEGER, is_live BOOLEAN DEFAULT true)';

/** Returns the stored file groups of these partitions, or of all partitions if `partitions` is undefined. */
export async function storedTargets(table: HudiTable, partitions: string[] | undefined): Promise<Target[]> {
  return (await listFileGroups(table, partitions)).flatMap((group): Target[] => {
    const slice = latestSliceOf(group);
    return slice
      ? [{ partition: group.partition, fileId: group.fileId, stored: { group, slice }, takesInserts: false }]
      : [];
  });
}

/**
 * For each group in `places` that may hold keys of the table `sought`, yields a query for the stored rows of
 * those keys, each with its `key`. A query is valid only until the next one is requested.
 */
export async function* liveRowsOf(
  { db, shape, targets }: Routing,
  sought: string,
): AsyncGenerator<{ grp: number; rows: string }> {
  const placed = `places SEMI JOIN ${sought} USING (scope, key)`;
  const key = shape.keyOf({ column: (name) => storedColumn(shape, name), has: () => undefined });
  for (const [grp] of (await db.run(ROUTING_TASK, `SELECT DISTINCT grp FROM ${placed}`)) as [number][]) {
    const { stored } = targets[grp]!;
    if (!stored) continue;
    const { rows } = await mergeSlice(db, shape, await prepareSlice(shape, stored.slice));
    const keys = `SELECT key FROM ${placed} WHERE grp = ${grp}`;
    yield { grp, rows: `FROM (SELECT *, ${key} AS key FROM (${rows})) SEMI JOIN (${keys}) USING (key)` };
    await db.clear();
  }
}

export async function countOf({ db }: Routing, query: string): Promise<number> {
  return Number((await db.run(ROUTING_TASK, `SELECT count(*) FROM (${query})`))[0]![0]);
}

/** Returns a SQL `VALUES` relation. `rows` must not be empty. */
export function constants(name: string, rows: (string | number)[][]): string {
  const literal = (value: string | number): string =>
    typeof value === 'string' ? text(value) : String(value);
  return `(VALUES ${rows.map((row) => `(${row.map(literal).join(', ')})`).join(', ')}) AS ${name}`;
}

export function scopeOf({ destination }: Routing, partition: string): string {
  return destination.index.isGlobal ? '' : partition;
}
