import { LaketenderError } from '@laketender/common/errors';
import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { WritableStorage } from '@laketender/storage/storage';
import { isVersioned } from '@laketender/storage/versioned-storage';
import { FileLock } from './file-lock.ts';
import { LeaseLock } from './lease-lock.ts';
import type { LockContext, TableLock } from './lock.ts';
import { checkLockSpec, type LockSpec } from './lock-spec.ts';
import { NotedLock } from './noted-lock.ts';
import { WritersFileLock } from './writers-file-lock.ts';
import { ZooKeeperLock } from './zookeeper-lock.ts';

/** The lock for a table without other writers. It still has to exclude a second Laketender process. */
const OWN_LOCK = '.hoodie/.laketender-lock';

/** Makes the lock that `spec` declares. Does no I/O until the lock is used. */
export function openLock(
  spec: LockSpec,
  table: WritableStorage,
  context: LockContext,
  writer?: WriterDeclaration,
): TableLock {
  checkLockSpec(spec, table.location);
  if (spec.provider === 'zookeeper') {
    return new NotedLock(new ZooKeeperLock(spec, table.location, context), table, context);
  }
  if (spec.provider === 'filesystem') return new WritersFileLock(table, spec.path, context, writer);
  if (spec.provider === 'none') {
    return isVersioned(table)
      ? new LeaseLock(table, OWN_LOCK, context)
      : new FileLock(table, OWN_LOCK, context);
  }
  if (!isVersioned(table)) {
    throw new LaketenderError(`${table.location}: the storage lock needs a storage with conditional writes.`);
  }
  return new NotedLock(new LeaseLock(table, '.hoodie/.locks/table_lock.json', context), table, context);
}
