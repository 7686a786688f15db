import { readCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import type { Timeline } from '@laketender/table-format/timeline/timeline';
import type { ArchivalLimit } from './limits.ts';

const HOUR = 3_600_000;

/**
 * A cleaner finds its boundary on the active timeline, so the commits that it retains must stay, and one
 * more. The table does not store the cleaner's settings, so we infer them from the last clean. That clean's
 * boundary would not do as the limit: a table with nothing to delete gets no new clean, and would never be
 * archived again.
 */
export async function cleanerLimit(table: HudiTable, now: string): Promise<ArchivalLimit | null> {
  const { timeline } = table;
  const clean = timeline.instants.findLast(
    ({ action, state }) => action === 'clean' && state === 'completed',
  );
  const done = clean && (await readCleanMetadata(table, clean));
  if (!clean || !done?.earliestCommitToRetain) return null;
  const boundary = done.earliestCommitToRetain;

  if (done.partitions[0]?.policy === 'KEEP_LATEST_BY_HOURS')
    return hoursLimit(timeline, Math.ceil((wallTimeOf(clean.time) - wallTimeOf(boundary)) / HOUR), now);
  const { completedWrites } = timeline;
  const retained = completedWrites.filter(({ time }) => time >= boundary && time < clean.time).length;
  const time = completedWrites.at(-retained - 1)?.time ?? '';
  return { rule: 'cleaner', time, why: `the cleaner retains ${retained} commits` };
}

export function hoursLimit({ completedWrites }: Timeline, hours: number, now: string): ArchivalLimit {
  const cutoff = wallTimeOf(now) - hours * HOUR;
  const time = completedWrites.findLast((write) => wallTimeOf(write.time) < cutoff)?.time ?? '';
  return { rule: 'cleaner', time, why: `the cleaner retains ${hours} h of commits` };
}
