import { DamagedFileError } from '@laketender/common/errors';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { fetchChecked } from '@laketender/engine/merge/inputs';
import { withFile, type Storage } from '@laketender/storage/storage';
import { BLOOM_FOOTER_KEYS } from '@laketender/table-format/bloom/bloom-filter';
import { chunksOf, type ChunkFilter } from '@laketender/table-format/parquet/check-pages';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';

export const KEY_COLUMN = '_hoodie_record_key';

export interface KeyRange {
  min: string;
  max: string;
}

/**
 * The characters that Java and DuckDB sort differently. They agree on any comparison in which one of the
 * strings has none of these.
 */
const ORDERED_DIFFERENTLY = /[\ud800-\uffff]/;

/** Returns a local file from which only a base file's record keys may be read, and the size of that column. */
export async function fetchKeyColumn(
  db: DuckDbSession,
  storage: Storage,
  path: string,
): Promise<{ file: string; bytes: number }> {
  const isKey: ChunkFilter = ({ name }) => name === KEY_COLUMN;
  const { file, layout } = await fetchChecked(db, storage, path, isKey);
  const chunks = chunksOf(layout, isKey);
  if (chunks.length === 0)
    throw new DamagedFileError(storage.describe(path), `it has no column ${KEY_COLUMN}`);
  return { file, bytes: chunks.reduce((sum, { length }) => sum + length, 0) };
}

/** False only if the key range in the file's footer rules out all of `ranges`. */
export async function mayHoldKeysIn(storage: Storage, path: string, ranges: KeyRange[]): Promise<boolean> {
  const { keyValues } = await withFile(storage, path, readParquetFooter);
  const min = keyValues.get(BLOOM_FOOTER_KEYS.minKey);
  const max = keyValues.get(BLOOM_FOOTER_KEYS.maxKey);
  if (min === undefined || max === undefined) return true;
  return ranges.some(
    (range) =>
      (range.min <= max && min <= range.max) || ORDERED_DIFFERENTLY.test(min + max + range.min + range.max),
  );
}
