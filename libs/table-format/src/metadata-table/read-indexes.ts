import { ALL_PARTITIONS_KEY, partitionOfKey } from './keys.ts';
import type { MetadataTable } from './metadata-table.ts';
import type { Bound } from './new-base-file.ts';
import type { MetadataRecord, StoredLocation, StoredStats } from './record.ts';
import { readHistories, type KeyFilter } from './record-history.ts';
import { boundsOf, canMerge, relabelledFor, unionOf } from './stored-range.ts';

export interface IndexedRange {
  key: string;
  /** A file's name in `column_stats`, and a partition in `partition_stats`. */
  subject: string;
  column: string;
  /** Null if the column holds only nulls. Decimals are unscaled, and come with their scale. */
  bounds: { min: Bound; max: Bound; scale: number | null } | null;
  valueCount: number;
  nullCount: number;
}

/** For each partition, the size of each file. Replaced files stay listed until they are cleaned. */
export async function readFileListing(metadata: MetadataTable): Promise<Map<string, Map<string, number>>> {
  const lists = new Map<string, Map<string, number>>();
  for await (const { key, records } of readHistories(metadata, 'files')) lists.set(key, mergeLists(records));
  const partitions = [...(lists.get(ALL_PARTITIONS_KEY)?.keys() ?? [])];
  return new Map(partitions.map((key) => [partitionOfKey(key), lists.get(key) ?? new Map<string, number>()]));
}

export async function* readRanges(
  metadata: MetadataTable,
  index: 'column_stats' | 'partition_stats',
  isWanted?: KeyFilter,
): AsyncGenerator<IndexedRange> {
  for await (const { key, records } of readHistories(metadata, index, isWanted)) {
    const stats = mergeStats(records);
    if (!stats) continue;
    yield {
      key,
      subject: stats.fileName ?? '',
      column: stats.columnName ?? '',
      bounds: boundsOf(stats),
      valueCount: Number(stats.valueCount),
      nullCount: Number(stats.nullCount),
    };
  }
}

export async function* readBloomFilters(
  metadata: MetadataTable,
  isWanted?: KeyFilter,
): AsyncGenerator<{ key: string; type: string; serialized: string }> {
  for await (const { key, records } of readHistories(metadata, 'bloom_filters', isWanted)) {
    const filter = records.at(-1)?.BloomFilterMetadata;
    if (filter) yield { key, type: filter.type, serialized: filter.bloomFilter.toString() };
  }
}

export async function* readRecordIndex(
  metadata: MetadataTable,
  isWanted?: KeyFilter,
): AsyncGenerator<{ recordKey: string; partition: string; fileId: string }> {
  for await (const { key, records } of readHistories(metadata, 'record_index', isWanted)) {
    const location = records.at(-1)?.recordIndexMetadata;
    if (location)
      yield { recordKey: key, partition: location.partitionName ?? '', fileId: fileIdOf(location) };
  }
}

/** `index` is the partition's whole name, such as `secondary_index_by_city`. */
export async function* readSecondaryIndex(
  metadata: MetadataTable,
  index: string,
): AsyncGenerator<{ value: string | null; recordKey: string }> {
  const unescape = (text: string): string => text.replace(/\\(.)/gs, '$1');
  for await (const { key } of readHistories(metadata, index)) {
    // The key is the value, `$` and the record key, with backslash escapes. A lone NUL is the null value.
    const [, value = '', recordKey = ''] = /^((?:\\.|[^\\$])*)\$(.*)$/s.exec(key) ?? [];
    yield { value: value === '\0' ? null : unescape(value), recordKey: unescape(recordKey) };
  }
}

export function mergeStats(records: MetadataRecord[]): StoredStats | undefined {
  const sum = (a: bigint | null, b: bigint | null): bigint => (a ?? 0n) + (b ?? 0n);
  let merged: StoredStats | undefined;
  for (const next of records.flatMap((record) => record.ColumnStatsMetadata ?? [])) {
    merged &&= relabelledFor(merged, next);
    if (!merged || next.isTightBound || !canMerge(merged, next)) merged = next;
    else {
      const { minValue, maxValue, valueType = null } = unionOf(merged, next);
      const valueCount = sum(merged.valueCount, next.valueCount);
      const nullCount = sum(merged.nullCount, next.nullCount);
      const totalSize = sum(merged.totalSize, next.totalSize);
      const totalUncompressedSize = sum(merged.totalUncompressedSize, next.totalUncompressedSize);
      merged = {
        ...next,
        minValue,
        maxValue,
        valueType,
        valueCount,
        nullCount,
        totalSize,
        totalUncompressedSize,
      };
    }
  }
  return merged;
}

/**
 * Merges a key's file lists. Each record holds only changes. A log file that was appended to is listed again,
 * and only ever grows.
 */
export function mergeLists(records: MetadataRecord[]): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const record of records) {
    for (const [name, { size, isDeleted }] of Object.entries(record.filesystemMetadata ?? {})) {
      if (isDeleted) sizes.delete(name);
      else sizes.set(name, Math.max(Number(size), sizes.get(name) ?? 0));
    }
  }
  return sizes;
}

/** A file id is stored as text, or as the two halves of a UUID and the number after it. */
function fileIdOf({
  fileIdEncoding,
  fileId,
  fileIdHighBits,
  fileIdLowBits,
  fileIndex,
}: StoredLocation): string {
  if (fileIdEncoding !== 0) return fileId ?? '';
  const uuid = [fileIdHighBits, fileIdLowBits]
    .map((half) => BigInt.asUintN(64, half ?? 0n))
    .map((half) => half.toString(16).padStart(16, '0'))
    .join('')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return fileIndex === null || fileIndex === -1 ? uuid : `${uuid}-${fileIndex}`;
}
