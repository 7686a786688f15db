import { LaketenderError } from '@laketender/common/errors';
import type { WritableStorage } from '@laketender/storage/storage';
import { isVersioned } from '@laketender/storage/versioned-storage';
import type { LockContext, TableLock } from '../../lock.ts';
import { HolderTrackingLock } from '../../protocols/holder-tracking-lock.ts';
import { LeaseLock } from '../../protocols/lease-lock.ts';
import { LEASE_FILE } from './spec.ts';

export function openLock(_spec: unknown, table: WritableStorage, context: LockContext): TableLock {
  if (!isVersioned(table)) {
    throw new LaketenderError(`${table.location}: the storage lock needs a storage with conditional writes.`);
  }
  return new HolderTrackingLock(new LeaseLock(table, LEASE_FILE, context), table, context);
}
