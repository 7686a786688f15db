import { decodeUndoneInstants } from '../rollback/restore-records.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { orderOf } from './point.ts';

/**
 * Why a reader that has read up to this time holds changes that the table no longer has, or null if it holds none.
 * No range can tell it of those, since the writes are gone from the timeline.
 */
export async function whyUndone(
  { storage, timeline, config }: HudiTable,
  checkpoint: string,
): Promise<string | null> {
  const restores = timeline.instants.filter(
    ({ action, time, files }) => action === 'restore' && time > checkpoint && files.requested,
  );
  if (timeline.completedWrites.some((write) => [write.time, orderOf(write)].includes(checkpoint)))
    return null;
  // On a merge-on-read table, a `commit` is a compaction.
  const writes = ['deltacommit', 'replacecommit', ...(config.type === 'COPY_ON_WRITE' ? ['commit'] : [])];
  for (const restore of restores) {
    const path = timeline.pathOf(restore, 'requested');
    const undone = decodeUndoneInstants(await storage.read(path), storage.describe(path));
    const read = undone.find(({ commitTime, action }) => commitTime <= checkpoint && writes.includes(action));
    if (read)
      return `The restore ${restore.time} has undone the write ${read.commitTime}, which a reader at ${checkpoint} has read.`;
  }
  return null;
}
