import { RefusedError } from '../errors.ts';
import { openWritableStorage } from '../storage/open-storage.ts';
import type { WritableStorage } from '../storage/storage.ts';
import { FileLock } from './file-lock.ts';
import type { LockSpec } from './lock-spec.ts';
import type { LockContext, TableLock } from './lock.ts';

/** Touches nothing until the lock is acquired. */
export function openLock(spec: LockSpec, table: WritableStorage, context: LockContext): TableLock {
  const provider: string = spec.provider;
  switch (spec.provider) {
    case 'none':
      // No writer is there to exclude, but a second process of ours can be.
      return new FileLock(table, '.hoodie/.laketender-lock', context);
    case 'filesystem':
      return spec.path === undefined
        ? new FileLock(table, '.hoodie/lock', context)
        : new FileLock(openWritableStorage(spec.path), 'lock', context);
    default:
      throw new RefusedError(
        `${table.location}: the lock provider ${provider} is not supported (supported: none, filesystem).`,
      );
  }
}
