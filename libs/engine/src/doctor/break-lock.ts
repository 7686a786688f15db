import * as format from '@laketender/table-format';
import type { DiagnosticContext, WritableStorage } from '@laketender/table-format';
import type { RunOptions } from '../service/options.ts';

/**
 * The one cure that cannot hold the lock. It deletes the file only if that is the very one that was found stale,
 * and fences out a holder of ours, which may only be frozen.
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
