import { LaketenderError } from '@laketender/common/errors';
import { columnIdOf, partitionKey, type IndexKeys } from './keys.ts';
import type { MetadataTable } from './metadata-table.ts';
import type { Bound, ColumnRange } from './new-base-file.ts';
import { mergeStats, readFileListing } from './read-indexes.ts';
import { RECORD_TYPE, type MetadataRecord, type StoredStats } from './record.ts';
import { readHistories } from './record-history.ts';
import type { FileStats } from './rewrite-records.ts';
import {
  boundsOf,
  canMerge,
  canWiden,
  relabelledFor,
  replacementOfUnlabelled,
  storedRangeOf,
  unionOf,
  type StatsVersion,
} from './stored-range.ts';

/** The partitions, columns and wider column types that a write adds to the table. */
export interface TableAdditions {
  partitions: ReadonlySet<string>;
  columns: readonly string[];
  /** Columns with their new types. */
  widened: readonly Pick<ColumnRange, 'name' | 'type'>[];
}

interface RangeContext {
  version: StatsVersion;
  additions: TableAdditions;
  keys: IndexKeys;
}

interface Range {
  partition: string;
  column: ColumnRange;
  stats: StoredStats;
}

const ONLY_NULLS = { minValue: null, maxValue: null, valueCount: 1n, nullCount: 1n };

/**
 * Returns the `partition_stats` records for a write. A query skips a partition that has no range for a
 * column.
 */
export async function writtenRangeRecords(
  metadata: MetadataTable,
  fileStats: FileStats[],
  { version, additions, keys }: RangeContext,
): Promise<MetadataRecord[]> {
  if (!metadata.data.config.metadataPartitions.includes('partition_stats')) return [];
  const ours = new Map<string, Range>();
  const add = (range: Range): void => {
    const key = keys.partitionStats(range.column.name, range.partition);
    const earlier = ours.get(key)?.stats;
    ours.set(key, { ...range, stats: earlier ? together(earlier, range.stats) : range.stats });
  };
  for (const { file, column, stats } of fileStats)
    add({ partition: file.partition, column: file.columns.find(({ name }) => name === column)!, stats });
  const added = additions.columns.flatMap(
    (name) => [...ours.values()].find(({ column }) => column.name === name) ?? [],
  );
  for (const partition of added.length > 0 ? (await readFileListing(metadata)).keys() : [])
    for (const range of added) add({ ...range, partition, stats: { ...range.stats, ...ONLY_NULLS } });

  const histories = new Map<string, MetadataRecord[]>();
  for await (const { key, records } of readHistories(metadata, 'partition_stats', (key) => ours.has(key)))
    histories.set(key, records);
  return [...ours].flatMap(([key, range]) => {
    const isNew = additions.partitions.has(range.partition) || additions.columns.includes(range.column.name);
    // Without a stored range, the write's range would be taken to cover the partition's older files too.
    if (!isNew && !histories.has(key)) return [];
    const stats = {
      ...onTopOf(histories.get(key) ?? [], range, version),
      fileName: partitionKey(range.partition),
    };
    return { key, type: RECORD_TYPE.partitionStats, ColumnStatsMetadata: stats };
  });
}

/**
 * Returns the statistics to write on top of a key's history. A loose range widens the stored range. Only a
 * tight range can replace a range of another type.
 */
function onTopOf(history: MetadataRecord[], { column, stats }: Range, version: StatsVersion): StoredStats {
  const stored = mergeStats(history);
  if (!stored) return stats;
  const replacement = replacementOfUnlabelled(stored, stats);
  if (replacement) return { ...together({ ...stored, ...replacement }, stats), isTightBound: true };
  if (canWiden(history, stats))
    return { ...stats, ...unionOf(relabelledFor(stored, stats), stats), valueType: stats.valueType ?? null };
  return {
    ...together(canMerge(stored, stats) ? stored : converted(stored, column, version), stats),
    isTightBound: true,
  };
}

/**
 * Converts each stored range of the widened columns to the new type, since Hudi 1.0.2 fails a query that
 * meets a range of the old type. `written` are the write's own records, which already have the new type.
 */
export async function widenedRangeRecords(
  metadata: MetadataTable,
  index: string,
  written: MetadataRecord[],
  { version, additions, keys }: RangeContext,
): Promise<MetadataRecord[]> {
  if (additions.widened.length === 0) return [];
  const columns = new Map(
    additions.widened.map((column) => [columnIdOf(keys.partitionStats(column.name, '')), column]),
  );
  const own = new Set(written.map(({ key }) => key));
  const found: MetadataRecord[] = [];
  for await (const { key, records } of readHistories(
    metadata,
    index,
    (key) => columns.has(columnIdOf(key)) && !own.has(key),
  )) {
    const stats = converted(mergeStats(records)!, columns.get(columnIdOf(key))!, version);
    found.push({ key, type: records[0]!.type, ColumnStatsMetadata: { ...stats, isTightBound: true } });
  }
  return found;
}

function converted(
  stored: StoredStats,
  column: Pick<ColumnRange, 'name' | 'type'>,
  version: StatsVersion,
): StoredStats {
  const bounds = boundsOf(stored);
  const [min, max] = bounds
    ? [widened(bounds.min, bounds.scale, column), widened(bounds.max, bounds.scale, column)]
    : [null, null];
  return { ...stored, ...storedRangeOf({ type: column.type, min, max }, version) };
}

function widened(
  bound: Bound,
  scale: number | null,
  { name, type }: Pick<ColumnRange, 'name' | 'type'>,
): Bound {
  if (typeof bound === 'number' || typeof bound === 'bigint') {
    if (type.kind === 'double' || type.kind === 'float') return Number(bound);
    if (type.kind === 'long') return BigInt(bound);
    if (type.kind === 'decimal' && scale !== null)
      return (BigInt(bound) * 10n ** BigInt(type.scale)) / 10n ** BigInt(scale);
  }
  throw new LaketenderError(
    `The metadata table has a range of another type for the ${type.kind} column ${name}. Have Hudi rebuild its statistics.`,
  );
}

function together(a: StoredStats, b: StoredStats): StoredStats {
  const sum = (count: 'valueCount' | 'nullCount'): bigint => (a[count] ?? 0n) + (b[count] ?? 0n);
  const { minValue, maxValue } = unionOf(a, b);
  return { ...b, minValue, maxValue, valueCount: sum('valueCount'), nullCount: sum('nullCount') };
}
