import { LaketenderError, type ColumnRange, type Primitive } from '@laketender/table-format';
import { columnName, mapPrimitives, text } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { Change } from '../merge/merge-slice.ts';
import { checksumOf, rowHash, type RowSummary } from './checksum.ts';
import { finishFile, type FileTarget } from './finish-file.ts';
import { readBack } from './read-back.ts';

export interface WrittenFile extends RowSummary {
  size: number;
  inserts: number;
  updates: number;
  footer: Record<string, string>;
  columns: ColumnRange[];
}

export interface BaseFileTarget extends FileTarget {
  /** The rows come with a `row_hash` that was taken earlier. */
  isHashed?: boolean;
}

/** The output did not hold the rows that went into it. */
export class VerificationError extends LaketenderError {}

const ROW_GROUP_ROWS = 122_880;
const PAGE_BYTES = 1024 * 1024;

/**
 * The one road to a base file: DuckDB stages the rows, the finisher rewrites its pages, and the result is read
 * back and compared. `rows` is a query for the schema's columns by position, and `change`.
 */
export async function writeBaseFile(
  bench: Workbench,
  rows: string,
  target: BaseFileTarget,
  task: string,
): Promise<WrittenFile> {
  const staged = bench.newFile();
  const expected = await stage(bench, rows, target, staged, task);
  const finished = await finishFile(staged, target, bench.signal);
  const found = await readBack(bench, target, finished);
  if (found.rows !== expected.rows || found.checksum !== expected.checksum) {
    throw new VerificationError(
      `Verification of ${target.name} failed, so nothing was committed. It holds ${found.rows} rows with the checksum ` +
        `${found.checksum}, and the merge gave ${expected.rows} with ${expected.checksum}.`,
    );
  }
  if (found.misnamedRows > 0) {
    throw new VerificationError(
      `Verification of ${target.name} failed, so nothing was committed. Its rows name another file.`,
    );
  }
  return { ...expected, size: finished.size, footer: finished.footer, columns: found.columns };
}

/** Each row's hash is taken as it leaves the merge, so the check covers DuckDB's writer as well as ours. */
async function stage(
  bench: Workbench,
  rows: string,
  { schema: { fields }, hasKeys, isHashed }: BaseFileTarget,
  file: string,
  task: string,
): Promise<RowSummary & Pick<WrittenFile, 'inserts' | 'updates'>> {
  // The finisher puts the file's name in, which spares DuckDB a copy of it for each row.
  const values = fields.map((field, i) =>
    hasKeys && field.name === '_hoodie_file_name' ? text('') : columnName(i),
  );
  const stored = fields.map(({ type }, i) => `${mapPrimitives(values[i]!, type, storedValue)} AS s${i}`);
  const groupBytes = Math.floor(Math.min(bench.memoryBytes / bench.threads / 6, 64 * 1024 * 1024));
  await bench.run(
    task,
    `COPY (SELECT ${stored.join(', ')}, change, ${isHashed ? 'row_hash' : rowHash(fields, values)} AS row_hash FROM (${rows})) TO ${text(file)}
     (FORMAT parquet, COMPRESSION uncompressed, PARQUET_VERSION v1, WRITE_BLOOM_FILTER false,
      ROW_GROUP_SIZE ${ROW_GROUP_ROWS}, ROW_GROUP_SIZE_BYTES ${groupBytes}, DATA_PAGE_SIZE_LIMIT ${PAGE_BYTES})`,
  );
  const [[count, sum, inserts, updates] = []] = await bench.run(
    task,
    `SELECT count(*), coalesce(sum(row_hash), 0), count(*) FILTER (change = ${Change.inserted}),
       count(*) FILTER (change = ${Change.updated}) FROM read_parquet(${text(file)}, hive_partitioning = false)`,
  );
  return {
    rows: Number(count),
    checksum: checksumOf(sum as bigint),
    inserts: Number(inserts),
    updates: Number(updates),
  };
}

/** DuckDB would store these in microseconds. */
function storedValue(value: string, type: Primitive): string {
  if (!('unit' in type) || type.unit === 'micros') return value;
  return type.kind === 'time' ? `CAST(epoch_ms(${value}) AS INTEGER)` : `epoch_ms(${value})`;
}
