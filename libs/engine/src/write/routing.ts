import type { FileGroup, FileSlice } from '@laketender/table-format';
import { text } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import type { TableShape } from '../merge/table-shape.ts';
import type { Destination } from './destination.ts';

/** A file group that a write can change. Its place among a routing's `targets` is its `grp` in SQL. */
export interface Target {
  partition: string;
  fileId: string;
  /** Null for a group that the write opens. */
  stored: { group: FileGroup; slice: FileSlice } | null;
  /** It gets keys that are new to it, which Hudi's indexes find only in base files. */
  takesInserts: boolean;
}

/**
 * What the steps of routing share. Their data lies in the workbench's tables:
 * - `events`: the batch's records that count. Those with one `scope` and `key` are of one row.
 * - `places`: for each such key, the groups that hold it or held it. It `is_live` there unless we found otherwise.
 * - `deletes`: the keys that each group loses.
 */
export interface Routing {
  bench: Workbench;
  shape: TableShape;
  destination: Destination;
  targets: Target[];
}

export const ROUTING_TASK = 'find the file groups of the keys';

export async function countOf({ bench }: Routing, query: string): Promise<number> {
  return Number((await bench.run(ROUTING_TASK, `SELECT count(*) FROM (${query})`))[0]![0]);
}

/** A relation of constants, of which there must be some. */
export function constants(name: string, rows: (string | number)[][]): string {
  const literal = (value: string | number): string =>
    typeof value === 'string' ? text(value) : String(value);
  return `(VALUES ${rows.map((row) => `(${row.map(literal).join(', ')})`).join(', ')}) AS ${name}`;
}

export function scopeOf({ destination }: Routing, partition: string): string {
  return destination.index.isGlobal ? '' : partition;
}
