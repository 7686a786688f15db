import { open } from 'node:fs/promises';
import { DamagedFileError } from '@laketender/common/errors';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { withFile, type ReadableFile, type Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { BLOOM_FOOTER_KEYS } from '@laketender/table-format/bloom/bloom-filter';
import { checkPages } from '@laketender/table-format/parquet/check-pages';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { readFileLayout } from '@laketender/table-format/parquet/thrift';

export const KEY_COLUMN = '_hoodie_record_key';

export interface KeyRange {
  min: string;
  max: string;
}

const WINDOW_BYTES = 8 * 2 ** 20;
/**
 * The characters that Java and DuckDB sort differently. They agree on any comparison in which one of the
 * strings has none of these.
 */
const ORDERED_DIFFERENTLY = /[\ud800-\uffff]/;

/**
 * Makes a sparse local copy of a base file, with only its footer and its record keys, so that no other column
 * is read from storage. Returns the size of the key column in bytes.
 */
export function copyKeyColumn(storage: Storage, path: string, copy: string): Promise<number> {
  return withFile(storage, path, async (file) => {
    const footerBytes = (await file.read(file.size - 8, 4)).readUInt32LE() + 8;
    await copyRanges(file, copy, 'w', [
      { offset: 0, length: 4 },
      { offset: file.size - footerBytes, length: footerBytes },
    ]);
    const { schema, rowGroups } = await withLocalFile(copy, file.name, readFileLayout);
    const position = schema
      .filter(({ children }) => children === 0)
      .findIndex(({ name }) => name === KEY_COLUMN);
    if (position < 0) throw new DamagedFileError(file.name, `it has no column ${KEY_COLUMN}`);
    const chunks = rowGroups.flatMap((group) => group.chunks[position] ?? []);
    await copyRanges(file, copy, 'r+', chunks);
    await withLocalFile(copy, file.name, (local) => checkPages(local, [KEY_COLUMN]));
    return chunks.reduce((sum, { length }) => sum + length, 0);
  });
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

async function withLocalFile<T>(
  path: string,
  name: string,
  read: (file: ReadableFile) => Promise<T>,
): Promise<T> {
  const file = await openLocalFile(path, name);
  return read(file).finally(() => file.close());
}

async function copyRanges(
  file: ReadableFile,
  copy: string,
  mode: 'w' | 'r+',
  ranges: { offset: number; length: number }[],
): Promise<void> {
  const failed = (error: unknown): Promise<never> => Promise.reject(new StorageError('write', copy, error));
  const target = await open(copy, mode).catch(failed);
  try {
    for (const { offset, length } of ranges) {
      for (let at = offset; at < offset + length; at += WINDOW_BYTES) {
        const bytes = await file.read(at, Math.min(WINDOW_BYTES, offset + length - at));
        await target.write(bytes, 0, bytes.length, at).catch(failed);
      }
    }
  } finally {
    await target.close();
  }
}
