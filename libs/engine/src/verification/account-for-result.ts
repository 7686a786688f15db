import type { RowRun } from '@laketender/table-format/parquet/check-pages';
import { storedRows } from '../base-file/read-back.ts';
import type { WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { accountForKeys, type Merge } from './account-for-keys.ts';
import { KeyVersions } from './key-versions.ts';

/** A file that a merge has written. */
export interface MergeResult extends Pick<WrittenFile, 'rows' | 'stored'> {
  path: string;
  /** The runs of its rows that are known to equal the base file's rows from `from` up to `to`, in ascending order. */
  carried: (RowRun & { from: number; to: number })[];
}

/** Each run is a scan of its own, so a file with more is read whole. */
const MAX_RUNS = 8;

/** Runs `accountForKeys` on the files that a merge has written, one for each slice. */
export async function accountForResult(
  db: DuckDbSession,
  shape: TableShape,
  merge: Pick<Merge, 'slices' | 'inputs'>,
  results: MergeResult[],
): Promise<number[]> {
  const versions = new KeyVersions(shape);
  const links = await Promise.all(results.map(({ path }) => db.link(path)));
  const { stored, rows, carried } = results[0]!;
  const resultIn = (condition: string): string =>
    versions.ofRows(
      `SELECT *, file_index AS slice FROM (${storedRows(links, stored, shape.fileSchema.fields)} WHERE ${condition})`,
    );
  const edges = [0, ...carried.flatMap(({ start, end }) => [start, end]), rows];
  const rewritten = edges.flatMap((start, i) =>
    i % 2 === 0 && edges[i + 1]! > start ? [{ start, end: edges[i + 1]! }] : [],
  );
  if (results.length > 1 || carried.length === 0 || rewritten.length > MAX_RUNS)
    return accountForKeys(db, shape, { ...merge, result: resultIn('true') });

  const within = (start: number, end: number): string =>
    `(file_row_number >= ${start} AND file_row_number < ${end})`;
  return accountForKeys(db, shape, {
    ...merge,
    result:
      rewritten.map(({ start, end }) => resultIn(within(start, end))).join(' UNION ALL ') ||
      resultIn('false'),
    carried: carried.map(({ from, to }) => within(from, to)).join(' OR '),
  });
}
