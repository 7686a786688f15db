import { open } from 'node:fs/promises';

/** For each folder that is being synced: the running sync, and the next one, which later callers share. */
const syncs = new Map<string, { running: Promise<void>; next?: Promise<void> }>();

export async function syncFile(path: string): Promise<void> {
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Resolves after a sync that began later than the call. Many changes to one folder share one sync. */
export function syncFolder(folder: string): Promise<void> {
  const current = syncs.get(folder);
  if (current) {
    const again = (): Promise<void> => syncFolder(folder);
    return (current.next ??= current.running.then(again, again));
  }
  const running = syncFile(folder).finally(() => syncs.delete(folder));
  syncs.set(folder, { running });
  return running;
}
