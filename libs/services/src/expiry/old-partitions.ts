import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { byPartition } from '@laketender/engine/base-file/published-file';
import { affectedByPending } from '@laketender/engine/run/other-writes';
import { joinPath, withFile } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import type { ServiceSession } from '@laketender/table-format/session/service-session';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isServiceCommit } from '@laketender/table-format/timeline/commit-metadata';
import { compareText } from '@laketender/table-format/timeline/instant';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { endOfPartitionDate } from './partition-date.ts';

export interface OldPartition {
  partition: string;
  /** The newest write that changed the partition's rows. Compactions and clusterings do not count. */
  lastWrite: string;
  slices: FileSlice[];
}

type IsOld = (time: string) => boolean;

const DAY_MS = 86_400_000;

/**
 * Returns the partitions that are old enough to expire, and that no pending write or plan is known to touch.
 */
export async function oldPartitions(
  table: HudiTable,
  groups: FileGroup[],
  { olderThanDays, by, partitions }: SettingsOf<'expiry'>,
  session: ServiceSession,
): Promise<OldPartition[]> {
  const cutoff = Date.now() + session.clock.offsetMs(Date.now()) - olderThanDays * DAY_MS;
  const isOld: IsOld = (time) =>
    by === 'partition-date' || wallTimeOf(table.timeline.writeAt(time)?.completionTime ?? time) < cutoff;
  const latest = groups.flatMap((group) => latestSliceOf(group) ?? []);
  const candidates = Object.entries(
    byPartition(
      latest,
      (slice) => slice.partition,
      (slice) => slice,
    ),
  ).filter(([partition]) => partitions?.includes(partition) ?? true);
  if (by === 'partition-date')
    refuseUndated(
      table,
      candidates.map(([partition]) => partition),
    );

  const activeWrites = await activeWritesOf(table);
  const found: OldPartition[] = [];
  for (const [partition, slices] of candidates) {
    const end = endOfPartitionDate(partition, table.config.partitionFields);
    if (by === 'partition-date' && (end ?? Infinity) > cutoff) continue;
    const lastWrite = await lastWriteIfOld(table, slices, activeWrites.get(partition) ?? [], isOld);
    if (lastWrite !== null) found.push({ partition, slices, lastWrite });
  }
  const pending = found.length > 0 ? await affectedByPending(table) : [];
  return found.filter(({ partition }) => !pending.some((affected) => affected.touchesPartition(partition)));
}

function refuseUndated({ storage, config }: HudiTable, partitions: string[]): void {
  const isDated = (each: string): boolean => endOfPartitionDate(each, config.partitionFields) !== null;
  if (partitions.length === 0 || partitions.some(isDated)) return;
  throw new RefusedError(
    `${storage.location}: no partition's path names a date from the year down, as 2024-03-01, 2024/03/01 and ` +
      `year=2024/month=3 do. One of them is ${JSON.stringify(partitions[0])}.`,
  );
}

/** Maps each partition to the times of the active timeline's writes to it. Table services are left out. */
async function activeWritesOf({ timeline }: HudiTable): Promise<Map<string, string[]>> {
  const writes = new Map<string, string[]>();
  for (const instant of timeline.completedWrites) {
    const commit = await timeline.commitMetadata(instant);
    if (isServiceCommit(commit)) continue;
    for (const [partition, stats] of Object.entries(commit.partitionToWriteStats))
      if (stats.length > 0) writes.set(partition, [...(writes.get(partition) ?? []), instant.time]);
  }
  return writes;
}

/**
 * Returns the time of a partition's last write, or null if that write is not old. It stops at the first
 * recent write, so that a young partition costs few reads.
 */
async function lastWriteIfOld(
  table: HudiTable,
  slices: FileSlice[],
  activeWrites: string[],
  isOld: IsOld,
): Promise<string | null> {
  const { storage, timeline } = table;
  const times = [...activeWrites];
  for (const slice of slices) {
    if (!times.every(isOld)) return null;
    // A log of table version 6 is named after its slice, so only its blocks say when it was written.
    const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time), {
      skipsFoldedBlocks: false,
    });
    times.push(
      ...blocks.flatMap(({ instant, header }) => (header.compactedInstants === undefined ? instant : [])),
    );
    times.push(...(await lastWriteInBaseFile(table, slice)));
  }
  if (!times.every(isOld)) return null;
  return times.sort(compareText).at(-1) ?? slices[0]?.baseInstant ?? null;
}

/**
 * Returns the time of the last write in a base file. A rewrite keeps each row's commit time. If the rows have
 * no commit times, their writes are either on the active timeline or older than its start.
 */
async function lastWriteInBaseFile(
  { storage, timeline }: HudiTable,
  { partition, baseFile }: FileSlice,
): Promise<string[]> {
  if (!baseFile) return [];
  const { instant, name } = baseFile;
  const write = timeline.writeAt(instant);
  if (write && !isServiceCommit(await timeline.commitMetadata(write))) return [instant];
  const footer = await withFile(storage, joinPath(partition, name), readParquetFooter);
  return [footer.lastCommitTime ?? (write ? (timeline.start ?? instant) : instant)];
}
