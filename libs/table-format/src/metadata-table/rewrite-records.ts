import { LaketenderError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { ALL_PARTITIONS_KEY, indexKeys, partitionKey, type IndexKeys } from './keys.ts';
import type { MaintainedIndexes } from './maintained-indexes.ts';
import type { MetadataTable } from './metadata-table.ts';
import type { ColumnRange, NewBaseFile } from './new-base-file.ts';
import { mergeStats } from './read-indexes.ts';
import { RECORD_TYPE, type MetadataRecord, type StoredStats } from './record.ts';
import { readHistories } from './record-history.ts';
import { rangesOfRenamedColumns, type PartitionRange } from './renamed-ranges.ts';
import { canWiden, relabelledFor, replacementOfUnlabelled, storedRangeOf, unionOf } from './stored-range.ts';

const ALWAYS_INDEXED = ['_hoodie_commit_time', '_hoodie_record_key', '_hoodie_partition_path'];

export interface FileStats {
  file: NewBaseFile;
  column: string;
  stats: StoredStats;
}

/**
 * Returns the records to write to each partition of the metadata table when a service rewrites rows into
 * these files. A write also adds values, so it passes its own `partitionRanges`.
 */
export async function recordsForRewrite(
  indexes: MaintainedIndexes,
  instantTime: string,
  files: NewBaseFile[],
  partitionRanges = partitionStatsRecords,
): Promise<Map<string, MetadataRecord[]>> {
  const keys = await indexKeys();
  const enabled = indexes.metadata.data.config.metadataPartitions;
  const records = new Map([['files', listingRecords(files)]]);
  if (enabled.includes('bloom_filters')) records.set('bloom_filters', bloomRecords(files, instantTime, keys));
  if (enabled.includes('column_stats')) {
    const fileStats = files.flatMap((file) => statsOf(file, indexes));
    records.set('column_stats', columnStatsRecords(fileStats, keys));
    records.set('partition_stats', await partitionRanges(indexes.metadata, fileStats, keys));
  }
  return records;
}

function listingRecords(files: NewBaseFile[]): MetadataRecord[] {
  const byPartition = new Map<string, [string, number][]>();
  for (const { partition, fileName, size } of files) {
    const list = byPartition.get(partitionKey(partition)) ?? [];
    byPartition.set(partitionKey(partition), list);
    list.push([fileName, size]);
  }
  const listing = (key: string, type: number, sizes: [string, number][]): MetadataRecord => ({
    key,
    type,
    filesystemMetadata: Object.fromEntries(
      sizes.map(([name, size]) => [name, { size: BigInt(size), isDeleted: false }]),
    ),
  });
  const partitions = [...byPartition.keys()].map((key): [string, number] => [key, 0]);
  return [
    listing(ALL_PARTITIONS_KEY, RECORD_TYPE.partitionList, partitions),
    ...[...byPartition].map(([key, sizes]) => listing(key, RECORD_TYPE.fileList, sizes)),
  ];
}

function bloomRecords(files: NewBaseFile[], timestamp: string, keys: IndexKeys): MetadataRecord[] {
  return files.flatMap(({ partition, fileName, bloomFilter: filter }) => {
    if (!filter) return [];
    const bloomFilter = Buffer.from(filter.serialized);
    return {
      key: keys.bloomFilter(partition, fileName),
      type: RECORD_TYPE.bloomFilter,
      BloomFilterMetadata: { type: filter.type, timestamp, bloomFilter, isDeleted: false },
    };
  });
}

/**
 * A query skips a file that has statistics, if they lack a column that the query filters on or have a null
 * range for it. So a file gets statistics for every column that can be indexed. An empty file gets none, as
 * the bloom index fails on a null range.
 */
function statsOf(file: NewBaseFile, { metadata, stats: definition }: MaintainedIndexes): FileStats[] {
  const { config, storage } = metadata.data;
  const isDeclared = ({ name }: ColumnRange): boolean =>
    ALWAYS_INDEXED.includes(name) || (definition.columns?.includes(name) ?? false);
  // Hudi 0.15 declares no columns, indexes all at the top level by default, and uses no nested ones.
  const mayBeIndexed = ({ name }: ColumnRange): boolean =>
    config.features.metadataTable.hasIndexDefinitions ? definition.columns === null : !name.includes('.');
  const fail = (column: ColumnRange, cause: string): never => {
    const path = storage.describe(joinPath(file.partition, file.fileName));
    throw new LaketenderError(`${path}: the column ${column.name} cannot be indexed, since ${cause}.`);
  };

  const indexed = file.columns.filter((column) => isDeclared(column) || mayBeIndexed(column));
  return indexed.flatMap((column) => {
    if (column.valueCount === 0) return [];
    if ((column.min === null || column.max === null) && column.nullCount !== column.valueCount) {
      fail(column, 'it has values and no range');
    }
    const range = storedRangeOf(column, definition.version);
    // Hudi's own writes would fail on such a value, so an undeclared column that holds one is not indexed.
    if (!range) return isDeclared(column) ? fail(column, 'a value has over 15 digits before the point') : [];
    const stats: StoredStats = {
      ...range,
      fileName: file.fileName,
      columnName: column.name,
      valueCount: BigInt(column.valueCount),
      nullCount: BigInt(column.nullCount),
      totalSize: BigInt(column.compressedSize),
      totalUncompressedSize: BigInt(column.uncompressedSize),
      isDeleted: false,
      isTightBound: false,
    };
    return { file, column: column.name, stats };
  });
}

function columnStatsRecords(fileStats: FileStats[], keys: IndexKeys): MetadataRecord[] {
  return fileStats.map(({ file, column, stats }) => ({
    key: keys.columnStats(column, file.partition, file.fileName),
    type: RECORD_TYPE.columnStats,
    ColumnStatsMetadata: stats,
  }));
}

/**
 * Returns `partition_stats` records that only widen stored ranges. A tight range could hide a concurrent
 * write, since logs are not read in the order of their commits. A range where none is stored would claim that
 * our files are the whole partition, so only a renamed column gets one. A stored range of another type stays
 * as it is, since a rewrite adds no values. The exception is a range of mislabelled timestamps, which would
 * hide the files in which we have corrected the label.
 */
async function partitionStatsRecords(
  metadata: MetadataTable,
  fileStats: FileStats[],
  keys: IndexKeys,
): Promise<MetadataRecord[]> {
  const ours = new Map<string, PartitionRange>();
  for (const { file, column, stats } of fileStats.filter(({ stats }) => stats.minValue !== null)) {
    const key = keys.partitionStats(column, file.partition);
    const range = unionOf(ours.get(key)?.stats ?? stats, stats);
    ours.set(key, { partition: file.partition, column, stats: { ...stats, ...range } });
  }
  const missing = new Map(ours);
  const widened: MetadataRecord[] = [];
  for await (const { key, records } of readHistories(metadata, 'partition_stats', (key) => ours.has(key))) {
    missing.delete(key);
    const stats = ours.get(key)?.stats;
    const stored = mergeStats(records);
    if (!stats || !stored) continue;
    const replacement = replacementOfUnlabelled(stored, stats);
    if (replacement) {
      // The counts allow for both nulls and values, which a concurrent write can add.
      const nullCount = (stored.nullCount ?? 0n) + 1n;
      const valueCount = (stored.valueCount ?? 0n) + 2n;
      const range = { ...stored, ...replacement, nullCount, valueCount, isTightBound: true };
      widened.push({ key, type: RECORD_TYPE.partitionStats, ColumnStatsMetadata: range });
    }
    if (replacement || !canWiden(records, stats)) continue;
    widened.push({
      key,
      type: RECORD_TYPE.partitionStats,
      ColumnStatsMetadata: {
        ...stats,
        // Hudi merges strings and bytes in a different order than queries use, and could narrow the range to
        // our files alone.
        ...unionOf(relabelledFor(stored, stats), stats),
        fileName: stored.fileName,
        // Counts are summed when records merge, and these rows are already counted.
        valueCount: 0n,
        nullCount: 0n,
        totalSize: 0n,
        totalUncompressedSize: 0n,
      },
    });
  }
  const created = (await rangesOfRenamedColumns(metadata, [...missing.values()], keys)).map(
    ({ partition, column, stats }): MetadataRecord => ({
      key: keys.partitionStats(column, partition),
      type: RECORD_TYPE.partitionStats,
      ColumnStatsMetadata: stats,
    }),
  );
  return [...widened, ...created];
}
