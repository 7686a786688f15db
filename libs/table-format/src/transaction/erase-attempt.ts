import { deleteContents } from '@laketender/storage/batches';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';
import { eraseDeltaCommit } from '../metadata-table/delta-commit.ts';
import { METADATA_FOLDER, openMetadataTable, type MetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { outputOf, pendingRollbackFiles } from './attempt-files.ts';
import { isFenceName, type Fence } from './fence.ts';
import { removeResults } from './sharing.ts';

// Rolling back a service's attempt erases it, and adds no `rollback` instant. Hudi counts the metadata of a
// rolled-back instant as valid, which would expose the next attempt's metadata before it completes. Every
// step can be repeated, and the inflight file stays until all are done.

/**
 * Stops every attempt of ours at this instant, but the one whose fence is `spared`. Returns whether there were any.
 * It lists again after each round, since an attempt can add a shared fence until its own is gone.
 */
export async function removeFences(
  storage: WritableStorage,
  time: string,
  spared?: string,
): Promise<boolean> {
  for (let hasRemoved = false; ; hasRemoved = true) {
    const names = (await storage.listNames(markerFolderOf(time))).filter(isFenceName);
    const folders = names
      .map((name) => joinPath(markerFolderOf(time), name))
      .filter((each) => each !== spared);
    for (const folder of folders) await storage.deleteFolder(folder);
    if (folders.length > 0) continue;
    if (hasRemoved) await removeResults(storage, (each) => each === time);
    return hasRemoved;
  }
}

/**
 * Erases the attempt from the metadata table, and deletes Hudi's unfinished rollbacks of it. This is the part
 * of a rollback that needs the lock. `opened` is the metadata table, if it was opened under this hold of the lock.
 */
export async function rollBackMetadata(
  fence: Fence,
  table: HudiTable,
  time: string,
  opened?: MetadataTable,
): Promise<void> {
  const metadata = opened ?? (await openMetadataTable(table));
  if (metadata) {
    await eraseDeltaCommit(metadata, time, fence.storage);
    for (const path of await pendingRollbackFiles(metadata, time)) {
      await fence.storage.delete(joinPath(METADATA_FOLDER, path));
    }
  }
  // Hudi would resume a rollback that it left unfinished, and delete the files of our commit.
  for (const path of await pendingRollbackFiles(table, time)) await fence.storage.delete(path);
}

export async function rollBackData(fence: Fence, time: string, partitions: string[]): Promise<void> {
  for (const path of await outputOf(fence.storage, time, partitions)) await fence.storage.delete(path);
  await removeMarkers(fence, time);
}

/** Deletes an instant's markers, and with them the files `others`. Fences stay. */
export function removeMarkers(fence: Fence, time: string, others: string[] = []): Promise<void> {
  return deleteContents(fence.storage, markerFolderOf(time), isFenceName, others);
}
