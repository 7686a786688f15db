import { joinPath, type FileWrite, type WritableStorage } from './storage.ts';

// Changes of several files. A storage that can make them with fewer requests has a method of the same name.

/**
 * Makes the writes one after the other, and returns how many it made. It stops at a new file that exists
 * already.
 */
export async function writeInOrder(
  storage: WritableStorage,
  writes: FileWrite[],
  signal?: AbortSignal,
): Promise<number> {
  if (storage.writeInOrder) return storage.writeInOrder(writes, signal);
  for (const [position, write] of writes.entries()) {
    if ('stagedFile' in write) await storage.moveIn(write.stagedFile, write.path, signal);
    else if (!write.isNew) await storage.write(write.path, write.bytes);
    else if (!(await storage.create(write.path, write.bytes))) return position;
  }
  return writes.length;
}

/**
 * Deletes the files and folders in `folder`, except those whose names `isKept` picks, and also the files
 * `others`. It is for bookkeeping files, such as markers.
 */
export async function deleteContents(
  storage: WritableStorage,
  folder: string,
  isKept: (name: string) => boolean,
  others: string[] = [],
): Promise<void> {
  if (storage.deleteContents) return storage.deleteContents(folder, isKept, others);
  for (const { name, isFolder } of await storage.list(folder)) {
    const path = joinPath(folder, name);
    if (!isKept(name)) await (isFolder ? storage.deleteFolder(path) : storage.delete(path));
  }
  for (const path of others) await storage.delete(path);
}
