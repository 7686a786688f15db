import { lockFolderOf } from '@laketender/locks/lock-spec';
import { readOwnedFile } from '@laketender/locks/owned-file';
import { LOCK_FILE_NAME } from '@laketender/locks/providers/filesystem/spec';
import { openLockFolder } from '@laketender/storage/open-storage';
import { fenceOut } from '@laketender/table-format/transaction/fence';
import type { DiagnosticContext } from '../doctor/diagnostic-context.ts';
import type { TableHandle } from '../service/table-handle.ts';

/**
 * Breaks a stale lock, which is the one repair that cannot hold the lock. It deletes the lock file only if
 * that is the very file that was found stale. If the holder is a Laketender process, it is fenced out first,
 * since it may only be frozen.
 */
export async function breakLock(
  path: string,
  { storage: table, lock }: TableHandle,
  { now }: DiagnosticContext,
): Promise<Buffer | null> {
  const folder = path === LOCK_FILE_NAME ? lockFolderOf(lock) : undefined;
  const storage = folder === undefined ? table : openLockFolder(folder);
  const found = await readOwnedFile(storage, path);
  if (!found || found.modifiedMs >= now) return null;
  if (found.owner) await fenceOut(table, found.owner.token);
  await storage.deleteIfUnchanged(path, found.bytes);
  return found.bytes;
}
