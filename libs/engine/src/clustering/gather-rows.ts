import type { FileSlice } from '@laketender/table-format';
import { rowHash } from '../base-file/checksum.ts';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';

export interface GatheredRows {
  /** A query for the table's columns by position, the number of the row's `slice`, and its `row_hash`. */
  rows: string;
  /** By the inputs' footers, and for a slice with logs by its merge. */
  count: number;
  codec: string | null;
}

/** Each scan of a union holds buffers, so more files than this are first copied into fewer. */
const SCANS_AT_ONCE = 256;

/** All the rows of these slices. Each is hashed as it leaves the merge, so the check covers every later step. */
export async function gatherRows(
  bench: Workbench,
  shape: TableShape,
  slices: FileSlice[],
): Promise<GatheredRows> {
  const { fields } = shape.schema;
  const names = fields.map((_, i) => columnName(i));
  const typed = fields
    .map(({ type }, i) => `CAST(${names[i]} AS ${sqlType(type)}) AS ${names[i]}`)
    .join(', ');
  const hashed = (parts: string[]): string =>
    `SELECT *, ${rowHash(fields, names)} AS row_hash FROM (${union(parts)})`;
  const staged: string[] = [];
  const scans: string[] = [];
  let [count, codec]: [number, string | null] = [0, null];

  for (const [position, slice] of slices.entries()) {
    const prepared = await prepareSlice(shape, slice);
    const rows = `SELECT ${typed}, ${position} AS slice FROM (${(await mergeSlice(bench, shape, prepared)).rows})`;
    const task = `read ${describeSlice(shape, slice)}`;
    codec ??= prepared.base?.codec ?? null;
    // A merge holds only until the next one on the same workbench.
    if (prepared.log) count += await stage(bench, task, hashed([rows]), staged);
    else {
      count += prepared.base?.rows ?? 0;
      if (scans.push(rows) === SCANS_AT_ONCE) await stage(bench, task, hashed(scans.splice(0)), staged);
    }
  }
  const parts = [
    ...(scans.length > 0 ? [hashed(scans)] : []),
    ...(staged.length > 0 ? [`SELECT ${typed}, slice, row_hash FROM ${scratchScan(staged)}`] : []),
  ];
  return { rows: union(parts), count, codec };
}

/** Copies a query's rows into a new scratch file, which it adds to `files`. Gives their number. */
export async function stage(bench: Workbench, task: string, rows: string, files: string[]): Promise<number> {
  const file = bench.newFile();
  const groupBytes = Math.floor(Math.min(bench.memoryBytes / 8, 64 * 1024 * 1024));
  const [[count] = []] = await bench.run(
    task,
    `COPY (${rows}) TO ${text(file)} (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE_BYTES ${groupBytes})`,
  );
  files.push(file);
  return Number(count);
}

export function scratchScan(files: string[]): string {
  return `read_parquet([${files.map(text).join(', ')}], hive_partitioning = false)`;
}

function union(parts: string[]): string {
  return parts.map((part) => `(${part})`).join(' UNION ALL ');
}
