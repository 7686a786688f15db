import { randomUUID } from 'node:crypto';
import type { HeldLock } from '@laketender/locks/lock';
import type { WritableStorage } from '@laketender/storage/storage';
import { MARKERS_ROOT } from '../file-group/markers.ts';
import { lockingOf, tryCleanUp, underLock, type Locking, type LockingOptions } from './context.ts';
import { createFence, withFence, type Fence } from './fence.ts';

/** A table's storage while we hold the writers' lock. The table itself has not been loaded. */
export interface LockedStorage {
  /**
   * The table's fenced storage. Each change fails once another Laketender process has taken the lock from us.
   */
  storage: WritableStorage;
  /** Throws if a writer has taken the lock from us. Call it just before a change that others act on. */
  verify(): Promise<void>;
}

/**
 * Runs work under the lock without loading the table, as for the repair of a table that does not open, or
 * that a service would refuse. `what` names the work, for messages.
 */
export function withLockedStorage<T>(
  storage: WritableStorage,
  options: LockingOptions,
  what: string,
  work: (locked: LockedStorage) => Promise<T>,
): Promise<T> {
  return underFencedLock(lockingOf(storage, options), what, (fence, held) =>
    work({ storage: fence.storage, verify: () => held.verify() }),
  );
}

export function underFencedLock<T>(
  context: Locking,
  what: string,
  work: (fence: Fence, held: HeldLock) => Promise<T>,
): Promise<T> {
  const token = randomUUID();
  return underLock(context, token, (held) =>
    behindLockFence(context, token, held, what, (fence) => work(fence, held)),
  );
}

/** Runs work behind a fence of the lock's holder, which is removed afterwards. */
export async function behindLockFence<T>(
  context: Locking,
  token: string,
  held: HeldLock,
  what: string,
  work: (fence: Fence) => Promise<T>,
): Promise<T> {
  const fence = await createFence(context.storage, MARKERS_ROOT, token);
  try {
    // A process that broke our lock before the fence existed could not remove the fence, so check the lock
    // again.
    await held.verify();
    return await withFence(fence, what, () => work(fence));
  } finally {
    await tryCleanUp(context, () => context.storage.deleteFolder(fence.folder));
  }
}
