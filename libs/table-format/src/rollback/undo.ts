import { mapConcurrent } from '@laketender/common/concurrency';
import { LaketenderError } from '@laketender/common/errors';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { logFileName } from '../file-group/file-name.ts';
import { markerFolderOf } from '../file-group/markers.ts';
import type { CancelledSlice } from '../instants/rollback-files.ts';
import { encodeLogBlock } from '../log/log-block.ts';
import { eraseDeltaCommit } from '../metadata-table/delta-commit.ts';
import { METADATA_FOLDER, openMetadataTable } from '../metadata-table/metadata-table.ts';
import { reloadTable } from '../table/hudi-table.ts';
import { heartbeatPathOf } from '../timeline/heartbeat.ts';
import type { Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { pendingRollbackFiles } from '../transaction/attempt-files.ts';
import type { LockedTable } from '../transaction/locked-table.ts';

// The steps that a rollback and a restore share. Each can be repeated, and the caller holds the lock.

/** The write token that Hudi uses for a log that no task wrote. */
const NO_TASK = '1-0-1';
const DELETE_CONCURRENCY = 32;

export async function deleteDataFiles(
  locked: LockedTable,
  files: { partition: string; name: string }[],
): Promise<void> {
  for (let start = 0; start < files.length; start += DELETE_CONCURRENCY) {
    await locked.verify();
    const batch = files.slice(start, start + DELETE_CONCURRENCY);
    await mapConcurrent(DELETE_CONCURRENCY, batch, ({ partition, name }) =>
      locked.storage.delete(joinPath(partition, name)),
    );
  }
}

/**
 * Adds a log to each slice, with a rollback block for each uncancelled instant. A block has the time of the
 * instant that it cancels, not that of the rollback: Hudi 0.15 stops at the first block that is newer than
 * its snapshot, and so would miss a later block of a write that began before the rollback.
 */
export async function cancelBlocks(
  { storage }: LockedTable,
  slices: CancelledSlice[],
): Promise<CancelledSlice[]> {
  const done: CancelledSlice[] = [];
  for (const slice of slices) {
    const { partition, fileId, baseInstant, logs, uncancelled: instants, nextVersion } = slice;
    if (instants.length === 0) {
      done.push(slice);
      continue;
    }
    const name = logFileName(fileId, baseInstant, nextVersion, NO_TASK);
    const bytes = Buffer.concat(
      instants.map((instant) =>
        encodeLogBlock('command', { instant, targetInstant: instant, commandType: '0' }, Buffer.alloc(0)),
      ),
    );
    if (!(await storage.create(joinPath(partition, name), bytes))) {
      throw new LaketenderError(
        `${storage.describe(joinPath(partition, name))} was written by someone else. Try again.`,
      );
    }
    const log = { name, size: bytes.length, modifiedMs: Date.now(), cancels: true, instants };
    done.push({ ...slice, logs: [...logs, log], uncancelled: [], nextVersion: nextVersion + 1 });
  }
  return done;
}

/** The logs that `cancelBlocks` added to `before`. */
export function addedLogs(before: CancelledSlice[], after: CancelledSlice[]): CancelledSlice['logs'] {
  return after.flatMap(({ logs }, position) => logs.slice(before[position]?.logs.length));
}

/**
 * Removes an instant from the metadata table, and so from every index. Returns whether the metadata table had
 * the instant.
 */
export async function eraseFromMetadata(locked: LockedTable, time: string): Promise<boolean> {
  const metadata = await openMetadataTable(locked.table);
  if (!metadata) return false;
  await eraseDeltaCommit(metadata, time, locked.storage);
  for (const path of [...(await pendingRollbackFiles(metadata, time)), heartbeatPathOf(time)]) {
    await locked.storage.delete(joinPath(METADATA_FOLDER, path));
  }
  return metadata.timeline.writeAt(time) !== undefined;
}

/**
 * Deletes an instant's files, the furthest state first, so that what remains is always an instant that Hudi
 * could have left.
 */
export async function deleteInstant(
  storage: WritableStorage,
  timeline: Timeline,
  instant: Instant,
): Promise<void> {
  for (const state of ['completed', 'inflight', 'requested'] as const) {
    if (instant.files[state]) await storage.delete(timeline.pathOf(instant, state));
  }
}

export async function deleteMarkersAndHeartbeat(storage: WritableStorage, time: string): Promise<void> {
  await storage.deleteFolder(markerFolderOf(time));
  await storage.delete(heartbeatPathOf(time));
}

/** Writes the plan of a new rollback or restore, or resumes the pending one. Returns its instant time. */
export async function beginInstant(
  locked: LockedTable,
  action: string,
  pending: Instant | undefined,
  encodePlan: () => Buffer,
): Promise<string> {
  const { storage, table } = locked;
  const time = pending?.time ?? locked.newServiceInstantTime();
  const pathOf = (state: 'requested' | 'inflight'): string =>
    table.timeline.layout.pendingPath(time, action, state);
  await locked.verify();
  if (!pending && !(await storage.create(pathOf('requested'), encodePlan()))) {
    throw new LaketenderError(
      `${storage.describe(pathOf('requested'))} was written by someone who does not hold the lock.`,
    );
  }
  await storage.create(pathOf('inflight'), Buffer.alloc(0));
  return time;
}

/** Completes a rollback or a restore. */
export async function completeInstant(
  locked: LockedTable,
  time: string,
  action: string,
  content: Buffer,
): Promise<void> {
  const { timeline } = await reloadTable(locked.table);
  // Hudi resumes a pending rollback without the lock, and a second completed file would break readers.
  if (timeline.instantAt(time, action)?.state === 'completed') return;
  const path = timeline.layout.completedPath(time, action, locked.newInstantTime(timeline.newestTime));
  await locked.verify();
  await locked.storage.create(path, content);
}
