import * as format from '@laketender/table-format';
import type { FileGroup, FileSlice, HudiTable, ServiceSession } from '@laketender/table-format';
import { byPartition } from '../base-file/published-file.ts';
import type { ExpirySettings } from '../service/options.ts';
import { pendingReaches } from '../service/other-writes.ts';

export interface OldPartition {
  partition: string;
  /** The newest instant that wrote one of its latest files. */
  lastWrite: string;
  slices: FileSlice[];
}

const DAY_MS = 86_400_000;

/** The partitions that are past their age, and which no pending write or plan is known to touch. */
export async function oldPartitions(
  table: HudiTable,
  groups: FileGroup[],
  { olderThanDays, partitions }: ExpirySettings,
  session: ServiceSession,
): Promise<OldPartition[]> {
  const cutoff = Date.now() + session.clock.offsetMs(Date.now()) - olderThanDays * DAY_MS;
  const isOld = (time: string): boolean =>
    format.wallTimeOf(table.timeline.writeAt(time)?.completionTime ?? time) < cutoff;
  const latest = groups.flatMap((group) => format.latestSliceOf(group) ?? []);
  const found: OldPartition[] = [];
  for (const [partition, slices] of Object.entries(
    byPartition(
      latest,
      (slice) => slice.partition,
      (slice) => slice,
    ),
  )) {
    if (partitions && !partitions.includes(partition)) continue;
    const times = slices.flatMap(({ baseInstant, logFiles }) => [
      baseInstant,
      ...logFiles.map(({ instant }) => instant),
    ]);
    if (!times.every(isOld)) continue;
    // A log of table version 6 is named after its slice, so only its blocks say when it was written.
    for (const slice of slices) {
      const log = await format.readCommittedBlocks(table.storage, slice, (time) =>
        table.timeline.isCommitted(time),
      );
      times.push(...log.blocks.map(({ instant }) => instant));
    }
    if (times.every(isOld))
      found.push({ partition, slices, lastWrite: times.reduce((a, b) => (a > b ? a : b)) });
  }
  const pending = found.length > 0 ? await pendingReaches(table) : [];
  return found.filter(({ partition }) => !pending.some((reach) => reach.touchesPartition(partition)));
}
