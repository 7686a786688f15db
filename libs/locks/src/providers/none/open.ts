import type { WritableStorage } from '@laketender/storage/storage';
import { isVersioned } from '@laketender/storage/versioned-storage';
import type { LockContext, TableLock } from '../../lock.ts';
import { FileLock } from '../../protocols/file-lock.ts';
import { LeaseLock } from '../../protocols/lease-lock.ts';

const OWN_LOCK = '.hoodie/.laketender-lock';

/** A table without other writers still needs a lock, which excludes a second Laketender process. */
export function openLock(_spec: unknown, table: WritableStorage, context: LockContext): TableLock {
  return isVersioned(table)
    ? new LeaseLock(table, OWN_LOCK, context)
    : new FileLock(table, OWN_LOCK, context);
}
