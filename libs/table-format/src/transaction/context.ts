import { messageOf } from '@laketender/common/errors';
import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { HeldLock, TableLock } from '@laketender/locks/lock';
import type { LockSpec } from '@laketender/locks/lock-spec';
import { openLock } from '@laketender/locks/open-lock';
import { DEFAULT_TIMING, type Timing } from '@laketender/locks/timing';
import type { WritableStorage } from '@laketender/storage/storage';
import type { TimelineClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { TableWriterActivity } from '../writers/writer-activity.ts';
import { fenceOut } from './fence.ts';

export interface LockingOptions {
  lock: LockSpec;
  /** The declared writers. They affect the lock, since Flink's lock file is in another place, and expires. */
  writer?: WriterDeclaration | undefined;
  /** Ends any wait, and stops the next publish or commit. `abort` and `withdraw` still work afterwards. */
  signal?: AbortSignal | undefined;
  onProgress?: ((message: string) => void) | undefined;
  timing?: Partial<Timing> | undefined;
}

/** What is needed to take and hold a table's lock. */
export interface Locking {
  storage: WritableStorage;
  lock: TableLock;
  timing: Timing;
  signal: AbortSignal | undefined;
  onProgress: (message: string) => void;
}

/** What every step of a service's transaction works with. */
export interface ServiceContext extends Locking {
  /** The table as it was when the service opened it. Each step reloads it. */
  table: HudiTable;
  /** False if the operator declared that nothing else writes to the table. */
  hasWriters: boolean;
  clock: TimelineClock;
}

/** Refuses a lock that no writer of this table can be using. It touches nothing. */
export function lockingOf(storage: WritableStorage, options: LockingOptions): Locking {
  const { signal, onProgress = () => {} } = options;
  const timing = { ...DEFAULT_TIMING, ...options.timing };
  const lock = openLock(options.lock, storage, {
    timing,
    onProgress,
    fenceOut: (token) => fenceOut(storage, token),
    writers: new TableWriterActivity(storage, timing, options.writer),
  });
  return { storage, lock, timing, signal, onProgress };
}

export async function underLock<T>(
  context: Locking,
  token: string,
  work: (held: HeldLock) => Promise<T>,
): Promise<T> {
  const held = await context.lock.acquire(token, context.signal);
  try {
    return await work(held);
  } finally {
    await tryCleanUp(context, () => held.release());
  }
}

/**
 * Runs a cleanup step whose failure must not change the outcome. The next run finds what a failed step
 * leaves, and removes it.
 */
export async function tryCleanUp(context: Locking, step: () => Promise<unknown>): Promise<void> {
  try {
    await step();
  } catch (error) {
    context.onProgress(`Left for the next run to clean up: ${messageOf(error)}`);
  }
}

export interface ServiceOptions extends LockingOptions {
  /** The table's writable storage. By default, it is opened from the table's location. */
  storage?: WritableStorage | undefined;
}
