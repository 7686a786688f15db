import * as format from '@laketender/table-format';
import type { DiagnosticContext, WritableStorage } from '@laketender/table-format';
import type { RunOptions } from '../service/options.ts';

/**
 * Breaks a stale lock, which is the one repair that cannot hold the lock. It deletes the lock file only if
 * that is the very file that was found stale. If the holder is a Laketender process, it is fenced out first,
 * since it may only be frozen.
 */
export async function breakLock(
  path: string,
  table: WritableStorage,
  { lock }: RunOptions,
  { now }: DiagnosticContext,
): Promise<Buffer | null> {
  const isElsewhere = path === 'lock' && lock.provider === 'filesystem' && lock.path !== undefined;
  const storage = isElsewhere ? format.openWritableStorage(lock.path ?? '') : table;
  const found = await format.readOwnedFile(storage, path);
  if (!found || found.modifiedMs >= now) return null;
  if (found.owner) await format.fenceOut(table, found.owner.token);
  await storage.deleteIfUnchanged(path, found.bytes);
  return found.bytes;
}
