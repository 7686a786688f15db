import { RefusedError } from '@laketender/common/errors';
import { storageProviderOf } from '@laketender/storage/location';
import type { WritableStorage } from '@laketender/storage/storage';
import type { LockContext, TableLock } from './lock.ts';
import { lockFolderOf, lockProviderOf, type LockSpec } from './lock-spec.ts';

/** Makes the lock that `spec` declares. Does no I/O, and loads no provider's code, until the lock is used. */
export function openLock(spec: LockSpec, table: WritableStorage, context: LockContext): TableLock {
  checkLockSpec(spec, table.location);
  let opened: Promise<TableLock> | undefined;
  const open = (): Promise<TableLock> =>
    (opened ??= lockProviderOf(spec)
      .load()
      .then((module) => module.openLock(spec, table, context)));
  return {
    acquire: async (token, signal) => (await open()).acquire(token, signal),
    isAbandoned: async () => (await open()).isAbandoned(),
  };
}

/** Refuses a lock that is malformed, or that no writer can be using for a table at this location. */
export function checkLockSpec(spec: LockSpec, tableLocation: string): void {
  const provider = lockProviderOf(spec);
  provider.validate?.(spec);
  if (!provider.file) return;
  const location = lockFolderOf(spec) ?? tableLocation;
  const storage = storageProviderOf(location);
  if (!storage.locks.some((name) => name === provider.name)) {
    throw new RefusedError(`${location}: ${provider.file.refusalOn(storage.name)}`);
  }
}
