import { readOwnedFile } from '@laketender/locks/owned-file';
import { isDraft } from '@laketender/storage/draft';
import { joinPath } from '@laketender/storage/storage';
import { markerFolderOf, MARKERS_ROOT } from '../file-group/markers.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from '../timeline/heartbeat.ts';
import type { ServiceContext } from './context.ts';
import { isFenceName, type Fence } from './fence.ts';

interface Leftovers {
  folders: string[];
  files: string[];
}

/** Deletes what `leftoversOf` finds. The caller holds the lock, and loaded the table under it. */
export async function removeLeftovers(
  context: ServiceContext,
  fence: Fence,
  table: HudiTable,
): Promise<void> {
  const { folders, files } = await leftoversOf(context, table);
  // Fences are deleted last, since a later run recognises the other files as ours by them.
  for (const file of files) await fence.storage.delete(file);
  for (const folder of folders) if (folder !== fence.folder) await fence.storage.deleteFolder(folder);
}

/**
 * Finds what a killed Laketender process left that no later attempt would clean up: it died after its commit,
 * while it planned, or while it took the lock. The folders include the fence of the lock's current holder.
 */
export async function leftoversOf(
  { storage, timing }: ServiceContext,
  { timeline }: HudiTable,
): Promise<Leftovers> {
  const states = new Map(
    timeline.instants.map(({ time, action, state }) => [time, action === 'savepoint' ? 'completed' : state]),
  );
  const isOver = (time: string): boolean =>
    /^\d+$/.test(time) && (states.has(time) ? states.get(time) === 'completed' : timeline.isArchived(time));
  const found: Leftovers = { folders: [], files: [] };
  const isGone = (time: string): boolean => /^\d+$/.test(time) && !states.has(time);
  const isLeftOver = async (time: string): Promise<boolean> => {
    if (!isOver(time) && !isGone(time)) return false;
    const names = await storage.listNames(markerFolderOf(time));
    if (isOver(time)) return names.length === 0 || names.some(isFenceName);
    // The first attempt at a plan makes its fence before the plan.
    return names.length > 0 && names.every(isFenceName);
  };
  for (const name of await storage.listNames(MARKERS_ROOT)) {
    if (isFenceName(name) || (await isLeftOver(name))) found.folders.push(joinPath(MARKERS_ROOT, name));
  }
  // Hudi's rollback removes an instant, and leaves our heartbeat of it.
  const heartbeats = (await storage.listNames(HEARTBEAT_FOLDER)).filter(
    (time) => isOver(time) || isGone(time),
  );
  for (const path of heartbeats.map(heartbeatPathOf)) {
    if ((await readOwnedFile(storage, path))?.owner) found.files.push(path);
  }
  for (const name of (await storage.listNames('.hoodie')).filter(isDraft)) {
    const draft = await storage.stat(joinPath('.hoodie', name));
    if (draft && storage.now() - draft.modifiedMs >= timing.ownExpiryMs)
      found.files.push(joinPath('.hoodie', name));
  }
  return found;
}
