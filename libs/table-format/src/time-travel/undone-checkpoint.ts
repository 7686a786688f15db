import { readArchivedInstants } from '../archive/read-archived.ts';
import { decodeUndoneInstants } from '../instants/restore-records.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { orderOf } from './point.ts';

/**
 * Explains why a reader that has read up to `checkpoint` holds changes that the table no longer has, or
 * returns null if it holds none. No incremental read can report those changes, since their writes are gone
 * from the timeline.
 */
export async function whyUndone(table: HudiTable, checkpoint: string): Promise<string | null> {
  const { storage, timeline, config } = table;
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
  return whyUndoneLongAgo(table, checkpoint, writes);
}

/**
 * Checks the archived restores. A restore undoes all writes since its savepoint, so it can have undone what a
 * reader has read only if no write is left between the reader's checkpoint and the restore.
 */
async function whyUndoneLongAgo(
  table: HudiTable,
  checkpoint: string,
  writes: string[],
): Promise<string | null> {
  const { start, completedWrites } = table.timeline;
  if (!start || checkpoint >= start) return null;
  const archived = await readArchivedInstants(table);
  const restore = archived.find(({ action, time }) => action === 'restore' && time > checkpoint);
  if (!restore) return null;
  const isLeft = [...archived, ...completedWrites].some(
    ({ action, time, completionTime }) =>
      writes.includes(action) && time < restore.time && (completionTime ?? time) >= checkpoint,
  );
  return isLeft
    ? null
    : `The restore ${restore.time} has undone the writes around ${checkpoint}, which a reader there may have read.`;
}
