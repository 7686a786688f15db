import { LaketenderError } from '@laketender/common/errors';
import type { Primitive } from '@laketender/table-format/avro/table-schema';
import type { ColumnRange } from '@laketender/table-format/metadata-table/new-base-file';
import type { ParquetFooter } from '@laketender/table-format/parquet/footer';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, mapPrimitives, text } from '../duckdb/sql.ts';
import { Change } from '../merge/change.ts';
import { aggregatesByFile } from './by-file.ts';
import { checksumOf, rowHash, type RowSummary } from './checksum.ts';
import type { FileTarget, FinishedFile } from './finish-file.ts';
import { finishOnFreeThread } from './finishers.ts';
import { readBack, type FoundInFile } from './read-back.ts';

export interface WrittenFile extends RowSummary {
  size: number;
  inserts: number;
  updates: number;
  footer: Record<string, string>;
  columns: ColumnRange[];
  /** The Parquet footer that was read back from the finished file. */
  stored: ParquetFooter;
}

export interface Output extends Pick<FileTarget, 'name' | 'path' | 'codec' | 'marksCalendar'> {
  /** A query for the schema's columns by position, and `change`. */
  rows: string;
}

/** What all the files of one call have in common. */
export interface BaseFileOptions extends Pick<FileTarget, 'schema' | 'hasKeys'> {
  /** Whether the rows already have a `row_hash` column, which was computed earlier. */
  isHashed?: boolean;
  /** About how many rows each file has, if they are sorted. */
  sortedRows?: number | undefined;
}

type Staged = RowSummary & Pick<WrittenFile, 'inserts' | 'updates'>;

/** Thrown when a written file does not hold the rows that went into it. */
export class VerificationError extends LaketenderError {}

const ROW_GROUP_ROWS = 122_880;
const SORTED_ROW_GROUPS = 24;
const MIN_ROW_GROUP_ROWS = 16_384;
const PAGE_BYTES = 1024 * 1024;

/**
 * Every base file is written this way: DuckDB stages the rows, `finishFile` rewrites the pages, and the
 * result is read back and compared with the input.
 */
export async function writeBaseFiles(
  db: DuckDbSession,
  outputs: Output[],
  form: BaseFileOptions,
  task: string,
): Promise<WrittenFile[]> {
  const staged: string[] = [];
  const finished: (Output & FinishedFile)[] = [];
  for (const output of outputs) {
    const file = await stage(db, output.rows, form, task);
    staged.push(file);
    finished.push({ ...output, ...(await finishOnFreeThread(file, { ...form, ...output }, db.signal)) });
  }
  const expected = await summariesOf(db, staged, task);
  const found = await readBack(db, finished, form);
  return finished.map(({ name, size, footer }, i) => {
    verify(name, expected[i]!, found[i]!);
    return { ...expected[i]!, size, footer, columns: found[i]!.columns, stored: found[i]!.stored };
  });
}

function verify(name: string, expected: RowSummary, found: FoundInFile): void {
  if (found.rows !== expected.rows || found.checksum !== expected.checksum) {
    throw new VerificationError(
      `Verification of ${name} failed, so nothing was committed. It holds ${found.rows} rows with the checksum ` +
        `${found.checksum}, and the merge gave ${expected.rows} with ${expected.checksum}.`,
    );
  }
  if (found.misnamedRows > 0) {
    throw new VerificationError(
      `Verification of ${name} failed, so nothing was committed. Its rows name another file.`,
    );
  }
}

/**
 * Has DuckDB write the rows to a scratch file. Each row is hashed as it leaves the merge, so verification
 * covers DuckDB's Parquet writer as well as Laketender's.
 */
async function stage(
  db: DuckDbSession,
  rows: string,
  { schema: { fields }, hasKeys, isHashed, sortedRows }: BaseFileOptions,
  task: string,
): Promise<string> {
  const file = db.newFile();
  // `finishFile` fills in the file name, which spares DuckDB a copy of it for each row.
  const values = fields.map((field, i) =>
    hasKeys && field.name === '_hoodie_file_name' ? text('') : columnName(i),
  );
  const stored = fields.map(({ type }, i) => `${mapPrimitives(values[i]!, type, storedValue)} AS s${i}`);
  const groupBytes = Math.floor(Math.min(db.memoryBytes / db.threads / 6, 64 * 1024 * 1024));
  await db.run(
    task,
    `COPY (SELECT ${stored.join(', ')}, change, ${isHashed ? 'row_hash' : rowHash(fields, values)} AS row_hash FROM (${rows})) TO ${text(file)}
     (FORMAT parquet, COMPRESSION uncompressed, PARQUET_VERSION v1, WRITE_BLOOM_FILTER false,
      ROW_GROUP_SIZE ${sortedRowGroupRows(sortedRows ?? Infinity)}, ROW_GROUP_SIZE_BYTES ${groupBytes}, DATA_PAGE_SIZE_LIMIT ${PAGE_BYTES})`,
  );
  return file;
}

/**
 * Sorted files get smaller row groups, since a filter on a sort column skips whole row groups. A narrow
 * filter reads two at most, which is then under a tenth of the file.
 */
export function sortedRowGroupRows(sortedRows: number): number {
  return Math.min(Math.max(Math.ceil(sortedRows / SORTED_ROW_GROUPS), MIN_ROW_GROUP_ROWS), ROW_GROUP_ROWS);
}

async function summariesOf(db: DuckDbSession, staged: string[], task: string): Promise<Staged[]> {
  const changes = [Change.inserted, Change.updated].map((change) => `count(*) FILTER (change = ${change})`);
  const scan = `read_parquet([${staged.map(text).join(', ')}], hive_partitioning = false)`;
  const found = await aggregatesByFile(
    db,
    task,
    ['count(*)', 'sum(row_hash)', ...changes],
    scan,
    staged.length,
  );
  return found.map(([count = 0, sum, inserts = 0, updates = 0]) => ({
    rows: Number(count),
    checksum: checksumOf((sum ?? 0n) as bigint),
    inserts: Number(inserts),
    updates: Number(updates),
  }));
}

/** Converts a millisecond time or timestamp to a number, since DuckDB would store it in microseconds. */
function storedValue(value: string, type: Primitive): string {
  if (!('unit' in type) || type.unit === 'micros') return value;
  return type.kind === 'time' ? `CAST(epoch_ms(${value}) AS INTEGER)` : `epoch_ms(${value})`;
}
