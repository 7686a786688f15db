import { rowHash } from '../base-file/checksum.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, scratchScan, sqlType, text } from '../duckdb/sql.ts';
import { describeSlice, mergeSlice, unchangedRows } from '../merge/merge-slice.ts';
import type { PreparedBase, PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { accountForKeys } from '../verification/account-for-keys.ts';
import { KeyVersions } from '../verification/key-versions.ts';

export interface GatheredRows {
  /** A query for the table's columns by position, the number of the row's `slice`, and its `row_hash`. */
  rows: string;
  /** The number of rows, from the base files' footers or, for a slice with logs, from its merge. */
  count: number;
  /** The number of base rows whose key is in a log. */
  touchedRows: number;
}

/** Each scan in a union holds buffers, so scans beyond this number are first copied into scratch files. */
const MAX_SCANS_PER_UNION = 256;

/**
 * Gathers all rows of these slices. Each row is hashed as it leaves the merge, so that the checksum covers
 * every later step.
 */
export async function gatherRows(
  db: DuckDbSession,
  shape: TableShape,
  slices: PreparedSlice[],
): Promise<GatheredRows> {
  const { fields } = shape.schema;
  const names = fields.map((_, i) => columnName(i));
  // The old `_hoodie_file_name` is dropped, since it would only slow the sort down.
  const typed = fields
    .map(({ name, type }, i) => {
      const value = shape.table.config.hasMetaFields && name === '_hoodie_file_name' ? 'NULL' : names[i];
      return `CAST(${value} AS ${sqlType(type)}) AS ${names[i]}`;
    })
    .join(', ');
  const hashed = (parts: string[]): string =>
    `SELECT *, ${rowHash(fields, names)} AS row_hash FROM (${union(parts.map((part) => `SELECT ${typed}, slice FROM (${part})`))})`;
  const staged: string[] = [];
  const runs: { first: number; bases: PreparedBase[] }[] = [];
  let count = 0;
  let touchedRows = 0;

  for (const [position, prepared] of slices.entries()) {
    const { slice, base, log } = prepared;
    if (log) {
      // A merge's query is valid only until the next merge in the same DuckDB session, so its rows are
      // copied.
      const merged = await mergeSlice(db, shape, prepared);
      const rows = `SELECT *, ${position} AS slice FROM (${merged.rows})`;
      count += await stage(db, `read ${describeSlice(shape, slice)}`, hashed([rows]), staged);
      const result = `SELECT * REPLACE (0 AS slice) FROM ${scratchScan(staged.slice(-1))}`;
      const [touched] = await accountForKeys(db, shape, {
        slices: [prepared],
        inputs: merged.inputs!,
        result: new KeyVersions(shape).ofRows(result),
      });
      touchedRows += touched!;
    } else if (base) {
      count += base.rows;
      const last = runs.at(-1);
      const continues = last?.bases[0]?.fields === base.fields && last.first + last.bases.length === position;
      if (continues) last.bases.push(base);
      else runs.push({ first: position, bases: [base] });
    }
  }
  const scans: string[] = [];
  for (const { first, bases } of runs) {
    const rows = await unchangedRows(db, shape, bases, `${first} + file_index::INTEGER AS slice`);
    if (scans.push(rows) < MAX_SCANS_PER_UNION) continue;
    await stage(db, `read ${shape.table.storage.describe(bases[0]!.path)}`, hashed(scans.splice(0)), staged);
  }
  if (scans.length + staged.length === 0) scans.push(await unchangedRows(db, shape, [], '0 AS slice'));
  const parts = [
    ...(scans.length > 0 ? [hashed(scans)] : []),
    ...(staged.length > 0 ? [`SELECT ${typed}, slice, row_hash FROM ${scratchScan(staged)}`] : []),
  ];
  return { rows: union(parts), count, touchedRows };
}

/** Splits the rows, in their order, into `parts` runs of equal length. Returns a query for each run. */
export async function cut(db: DuckDbSession, task: string, rows: string, parts: number): Promise<string[]> {
  if (parts <= 1) return [rows];
  const staged: string[] = [];
  const count = await stage(db, task, rows, staged);
  const startOf = (part: number): number => Math.floor((count * part) / parts);
  return Array.from(
    { length: parts },
    (_, part) =>
      `SELECT * FROM ${scratchScan(staged)} WHERE file_row_number >= ${startOf(part)} AND file_row_number < ${startOf(part + 1)}`,
  );
}

/** Copies a query's rows into a new scratch file, which it adds to `files`. Returns the number of rows. */
async function stage(db: DuckDbSession, task: string, rows: string, files: string[]): Promise<number> {
  const file = db.newFile();
  const groupBytes = Math.floor(Math.min(db.memoryBytes / 8, 64 * 1024 * 1024));
  const [[count] = []] = await db.run(
    task,
    `COPY (${rows}) TO ${text(file)} (FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE_BYTES ${groupBytes})`,
  );
  files.push(file);
  return Number(count);
}

function union(parts: string[]): string {
  return parts.map((part) => `(${part})`).join(' UNION ALL ');
}
