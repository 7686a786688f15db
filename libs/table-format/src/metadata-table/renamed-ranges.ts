import { namesOfIds, readSchemaHistory } from '../table/schema-history.ts';
import { columnIdOf, partitionKey, type IndexKeys } from './keys.ts';
import type { MetadataTable } from './metadata-table.ts';
import { mergeStats } from './read-indexes.ts';
import type { StoredStats } from './record.ts';
import { readHistories } from './record-history.ts';
import { canMerge, unionOf } from './stored-range.ts';

export interface PartitionRange {
  partition: string;
  column: string;
  stats: StoredStats;
}

/**
 * Completes the ranges of renamed columns in partitions that have none under the new name. Once any partition
 * has a range under that name, a query skips all that lack one. Each of `missing` is the range of a rewrite's
 * files, and is returned widened by the partition's ranges under the column's earlier names.
 */
export async function rangesOfRenamedColumns(
  metadata: MetadataTable,
  missing: PartitionRange[],
  keys: IndexKeys,
): Promise<PartitionRange[]> {
  const history = missing.length > 0 ? await readSchemaHistory(metadata.data) : [];
  const names = namesOfIds(history);
  const namesOf = (column: string): string[] => {
    const id = history.at(-1)?.fields.find(({ name }) => name === column)?.id;
    return [...(names.get(id ?? NaN) ?? [])];
  };
  const renamed = missing.filter(({ column }) => namesOf(column).length > 1);
  if (renamed.length === 0) return [];

  const idOf = (column: string): string => columnIdOf(keys.partitionStats(column, ''));
  const wanted = new Set(renamed.flatMap(({ column }) => namesOf(column).map(idOf)));
  const stored = new Map<string, StoredStats | null>();
  for await (const { key, records } of readHistories(metadata, 'partition_stats', (key) =>
    wanted.has(columnIdOf(key)),
  ))
    stored.set(key, mergeStats(records) ?? null);
  const inUse = new Set([...stored.keys()].map(columnIdOf));

  return renamed
    .filter(({ column }) => inUse.has(idOf(column)))
    .map(({ partition, column, stats }) => ({
      partition,
      column,
      stats: namesOf(column).reduce(
        (range, name) => {
          const earlier = stored.get(keys.partitionStats(name, partition));
          return earlier && canMerge(earlier, range) ? { ...range, ...unionOf(earlier, range) } : range;
        },
        { ...stats, fileName: partitionKey(partition) } as StoredStats,
      ),
    }));
}
