import { SMALL_FILE_BYTES, type Facts } from '@laketender/contracts/facts';
import type { Partition } from '@laketender/contracts/table-contents';
import type { Observation } from '@laketender/contracts/timeline';
import type { PartitionSummary } from '@laketender/services/table-watch/partition-summary';
import type { TableView } from '@laketender/services/table-watch/table-watch';
import type { InstantKind } from '@laketender/table-format/instants/instant-summary';
import { topColumnOf } from '@laketender/table-format/properties/table-config';
import { bytesOf, oldestLogAtOf, slicesOf, sum } from './quantities.ts';

/** Returns the summary of a table that the API shows. The scheduler's inputs are in facts.ts. */
export function observationOf({ table, instants, partitions }: TableView, { writes }: Facts): Observation {
  const timesOf = (wanted: InstantKind, isCompleted: boolean): string[] =>
    instants
      .filter(({ kind, endedMs }) => kind === wanted && (endedMs !== null) === isCompleted)
      .map(({ instant }) => instant.time);
  return {
    type: table.config.type,
    tableVersion: table.config.version,
    timelineZone: table.config.timelineZone,
    layoutColumns: [...table.config.recordKeyFields, ...table.config.partitionFields].map(topColumnOf),
    instants: instants.length,
    lastInstant: instants.findLast(({ endedMs }) => endedMs !== null)?.instant.time ?? null,
    pendingCompactions: timesOf('compaction', false),
    pendingClusterings: timesOf('clustering', false),
    pendingCleans: timesOf('cleaning', false),
    savepoints: timesOf('savepoint', true),
    partitions: partitions.filter(({ slices }) => slices.length > 0).length,
    ...totalsOf(partitions),
    lastWriteAt: writes.lastAt,
    recordsPerSecond: writes.recordsPerSecond,
  };
}

export function totalsOf(partitions: PartitionSummary[]): Omit<Partition, 'partition' | 'lastWriteAt'> {
  const slices = slicesOf(partitions);
  const superseded = partitions.flatMap((partition) => partition.superseded);
  return {
    fileGroups: slices.length,
    baseFiles: slices.filter(({ baseBytes }) => baseBytes > 0).length,
    baseBytes: sum(slices, ({ baseBytes }) => baseBytes),
    logFiles: sum(slices, ({ logFiles }) => logFiles),
    logBytes: sum(slices, ({ logBytes }) => logBytes),
    oldestLogAt: oldestLogAtOf(slices),
    smallFiles: sum(partitions, smallFilesIn),
    supersededFiles: sum(superseded, ({ files }) => files),
    supersededBytes: sum(superseded, ({ bytes }) => bytes),
  };
}

/**
 * Counts a partition's small file slices. A single one counts as none, since there is nothing to merge it
 * with.
 */
function smallFilesIn({ slices }: PartitionSummary): number {
  const small = slices.filter((slice) => bytesOf(slice) < SMALL_FILE_BYTES).length;
  return small < 2 ? 0 : small;
}
