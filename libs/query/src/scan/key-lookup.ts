import type { PreparedSlice } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { withFile } from '@laketender/storage/storage';
import { BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readRecordIndex } from '@laketender/table-format/metadata-table/read-indexes';
import { hasRecordIndex } from '@laketender/table-format/metadata-table/record-index';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import type { Condition, Wanted } from '../sql/conditions.ts';
import { hasPlainKeyGenerator } from './partition-pruning.ts';

/** Rules slices out for a query that asks for certain keys. */
export class KeyLookup {
  private constructor(
    private readonly shape: TableShape,
    /** Each key in every spelling that a writer can have given it. */
    private readonly keys: string[][],
    /** The file groups in which the record index has the keys, if it has them all. */
    private readonly indexed: Set<string> | null,
  ) {}

  /**
   * Returns null unless every wanted row has one of a few keys. The record index is used only if `latest` is
   * given, since it covers only the latest slices.
   */
  static async of(shape: TableShape, wanted: Wanted, latest: FileSlice[] | null): Promise<KeyLookup | null> {
    const lists = wanted.map((conditions) => conditions.map((each) => keysIn(shape, each)).find(Boolean));
    if (!shape.table.config.hasMetaFields || !lists.every((list) => list !== undefined)) return null;
    const keys = lists.flat();
    return new KeyLookup(shape, keys, latest && (await indexedGroups(shape, keys, latest)));
  }

  /**
   * Whether the slice holds none of the keys. Both checks are needed: a base file's bloom filter says nothing
   * of the keys in its logs, and the record index says nothing of a key's duplicates.
   */
  async rulesOut({ slice, base, log }: PreparedSlice): Promise<boolean> {
    if (log && (this.indexed?.has(fileGroupKey(slice.partition, slice.fileId)) ?? true)) return false;
    if (!base) return true;
    const { keyValues } = await withFile(this.shape.table.storage, base.path, readParquetFooter);
    const filters = BloomFilter.inFooter(keyValues);
    return (
      filters !== null && !this.keys.flat().some((key) => filters.some((filter) => filter.mightContain(key)))
    );
  }
}

function keysIn(
  { table, schema }: TableShape,
  { column, operator, values }: Condition,
): string[][] | undefined {
  const literals = values.flatMap(({ literal }) => literal ?? []);
  if (operator !== '=' || literals.length < values.length) return undefined;
  if (column === '_hoodie_record_key') return literals.map(({ text }) => [text]);
  const { kind } = schema.fields.find(({ name }) => name === column)?.type ?? {};
  const isWhole = kind === 'int' || kind === 'long';
  // Hudi stores an empty key under another spelling.
  const isExact = literals.every((literal) =>
    isWhole ? literal.kind === 'whole' : kind === 'string' && literal.text !== '',
  );
  if (!isExact || table.config.recordKeyFields.join() !== column || !hasPlainKeyGenerator(table))
    return undefined;
  return literals
    .map(({ text }) => (isWhole ? String(BigInt(text)) : text))
    .map((key) => [key, `${column}:${key}`]);
}

async function indexedGroups(
  { table }: TableShape,
  keys: string[][],
  latest: FileSlice[],
): Promise<Set<string> | null> {
  const isIndexUseful = hasRecordIndex(table) && latest.some(({ logFiles }) => logFiles.length > 0);
  const metadata = isIndexUseful ? await openMetadataTable(table) : null;
  if (!metadata) return null;
  const spellings = new Set(keys.flat());
  const found = new Set<string>();
  const groups = new Set<string>();
  for await (const { recordKey, partition, fileId } of readRecordIndex(metadata, (key) =>
    spellings.has(key),
  )) {
    found.add(recordKey);
    groups.add(fileGroupKey(partition, fileId));
  }
  // The index can have moved on since the slices were listed.
  const known = new Set(latest.map(({ partition, fileId }) => fileGroupKey(partition, fileId)));
  const isComplete =
    keys.every((each) => each.some((key) => found.has(key))) &&
    [...groups].every((group) => known.has(group));
  return isComplete ? groups : null;
}
