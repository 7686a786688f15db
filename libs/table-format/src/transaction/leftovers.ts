import { markerFolderOf, MARKERS_ROOT } from '../file-group/markers.ts';
import { readOwnedFile } from '../lock/owned-file.ts';
import { isDraft } from '../storage/local-storage.ts';
import { joinPath } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { ServiceContext } from './context.ts';
import { isFenceName, type Fence } from './fence.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from './traces.ts';

/**
 * Removes what a killed process of ours left where no attempt will look: after its commit, while it planned,
 * or while it took the lock. The caller holds the lock, and loaded the table under it.
 */
export async function removeLeftovers(
  context: ServiceContext,
  fence: Fence,
  table: HudiTable,
): Promise<void> {
  const { storage } = fence;
  const { timeline } = table;
  const states = new Map(
    timeline.instants.map(({ time, action, state }) => [time, action === 'savepoint' ? 'completed' : state]),
  );
  const isOver = (time: string): boolean =>
    /^\d+$/.test(time) && (states.has(time) ? states.get(time) === 'completed' : timeline.isArchived(time));
  for (const name of await storage.listNames(MARKERS_ROOT)) {
    const folder = joinPath(MARKERS_ROOT, name);
    if (isFenceName(name) && folder !== fence.folder) await storage.deleteFolder(folder);
    else if (isOver(name)) await removeFinishedAttempt(fence, name);
  }
  for (const time of await storage.listNames(HEARTBEAT_FOLDER)) {
    if (!isOver(time)) continue;
    if ((await readOwnedFile(storage, heartbeatPathOf(time)))?.owner)
      await storage.delete(heartbeatPathOf(time));
  }
  for (const name of (await storage.listNames('.hoodie')).filter(isDraft)) {
    const draft = await storage.stat(joinPath('.hoodie', name));
    const isAbandoned = draft && Date.now() - draft.modifiedMs >= context.timing.ownExpiryMs;
    if (isAbandoned) await storage.delete(joinPath('.hoodie', name));
  }
}

async function removeFinishedAttempt({ storage }: Fence, time: string): Promise<void> {
  const names = await storage.listNames(markerFolderOf(time));
  if (names.length === 0 || names.some(isFenceName)) await storage.deleteFolder(markerFolderOf(time));
}
