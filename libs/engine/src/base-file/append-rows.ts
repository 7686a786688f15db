import { openLocalFile } from '@laketender/storage/local/local-file';
import type { ReadableFile } from '@laketender/storage/storage';
import { BLOOM_FOOTER_KEYS, BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import type { ColumnRange } from '@laketender/table-format/metadata-table/new-base-file';
import { compareBounds } from '@laketender/table-format/metadata-table/stored-range';
import { checkPages } from '@laketender/table-format/parquet/check-pages';
import { readParquetFooter, type ParquetFooter } from '@laketender/table-format/parquet/footer';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter } from '../parquet/parquet-writer.ts';
import type { FileTarget } from './finish-file.ts';
import { VerificationError } from './write-base-file.ts';

const { filter: FILTER, minKey: MIN_KEY, maxKey: MAX_KEY } = BLOOM_FOOTER_KEYS;

/** A local base file that Laketender wrote, and verified as it did so. */
export interface Addition {
  path: string;
  keys: string[];
}

/**
 * Writes a base file that has the row groups of `original` and then those of `addition`, which must have its
 * schema. Pages are copied as they are, so this takes a small part of the time of a rewrite.
 */
export async function appendRows(
  original: string,
  addition: Addition,
  { path, schema, codec }: Pick<FileTarget, 'path' | 'schema' | 'codec'>,
): Promise<{ size: number; footer: Record<string, string> }> {
  const writer = new ParquetWriter(path, parquetSchemaOf(schema.fields), codec);
  try {
    const copy = (from: string): Promise<ParquetFooter> =>
      withLocalFile(from, async (file) => {
        await writer.copyRowGroups(file);
        return readParquetFooter(file);
      });
    const first = await copy(original);
    const second = await copy(addition.path);
    const footer = withKeys(Object.fromEntries(first.keyValues), addition.keys);
    const size = await writer.finish(footer);
    await verifyCopy(path, first.rowCount + second.rowCount);
    return { size, footer };
  } finally {
    await writer.close();
  }
}

/** Returns the column ranges of a file that holds the rows of two files, given the ranges of each. */
export function rangesOfBoth(first: ColumnRange[], second: ColumnRange[]): ColumnRange[] {
  return first.map((a, position) => {
    const b = second[position]!;
    const bounds = [a.min, a.max, b.min, b.max].filter((bound) => bound !== null).sort(compareBounds);
    return {
      ...a,
      valueCount: a.valueCount + b.valueCount,
      nullCount: a.nullCount + b.nullCount,
      compressedSize: a.compressedSize + b.compressedSize,
      uncompressedSize: a.uncompressedSize + b.uncompressedSize,
      min: bounds[0] ?? null,
      max: bounds.at(-1) ?? null,
    };
  });
}

/** Adds keys to the footer's bloom filter and key range. A table without meta fields has neither. */
function withKeys(footer: Record<string, string>, keys: string[]): Record<string, string> {
  if (footer[FILTER] === undefined) return footer;
  const filter = BloomFilter.parse(footer[FILTER]);
  for (const key of keys) filter.add(Buffer.from(key), 0, Buffer.byteLength(key));
  // JavaScript orders strings as Java does.
  const bounds = [footer[MIN_KEY], footer[MAX_KEY], ...keys].filter((key) => key !== undefined).sort();
  return { ...footer, [FILTER]: filter.serialize(), [MIN_KEY]: bounds[0]!, [MAX_KEY]: bounds.at(-1)! };
}

/**
 * Checks that each page is where the new footer says, and still has the checksum that it had when its rows
 * were verified.
 */
async function verifyCopy(path: string, expected: number): Promise<void> {
  const { rowGroups } = await withLocalFile(path, checkPages);
  const rows = rowGroups.reduce((sum, group) => sum + group.rows, 0);
  if (rows === expected) return;
  throw new VerificationError(
    `Verification of ${path} failed, so nothing was committed. It holds ${rows} of ${expected} rows.`,
  );
}

async function withLocalFile<T>(path: string, work: (file: ReadableFile) => Promise<T>): Promise<T> {
  const file = await openLocalFile(path);
  return work(file).finally(() => file.close());
}
