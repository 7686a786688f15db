import { LaketenderError } from '@laketender/common/errors';
import type { WritableStorage } from '@laketender/storage/storage';
import type { Timing } from './timing.ts';

/** What a provider's `load` imports. */
export interface LockModule<Spec> {
  openLock(spec: Spec, table: WritableStorage, context: LockContext): TableLock;
}

/** One table's lock, by the protocol of one of Hudi's lock providers. */
export interface TableLock {
  /**
   * Waits until the lock is acquired. `token` identifies this holder to any process that later finds it dead.
   */
  acquire(token: string, signal?: AbortSignal): Promise<HeldLock>;
  /**
   * Whether a Laketender process seems to have died holding the lock, and left something that `acquire` would
   * clear.
   */
  isAbandoned(): Promise<boolean>;
}

export interface HeldLock {
  /** Throws if the lock has been taken from us, which a Hudi writer does when it gives up waiting. */
  verify(): Promise<void>;
  release(): Promise<void>;
}

export interface LockContext {
  timing: Timing;
  onProgress: (message: string) => void;
  /**
   * Called before the lock is taken from a Laketender process that has stopped refreshing it, since that
   * process may be frozen and not dead.
   */
  fenceOut: (token: string) => Promise<void>;
  writers: WriterActivity;
}

/** What the table shows of its writers, for a lock that does not name its holder. */
export interface WriterActivity {
  /** Whether Flink has written to the table, or is declared to. */
  mayIncludeFlink(): Promise<boolean>;
  /** Whether the writer profile's engine is Flink. */
  isFlink(): Promise<boolean>;
  /** Whether a live writer can be holding a lock that was taken at `lockedMs`. */
  mayHoldLock(lockedMs: number): Promise<boolean>;
}

/** Someone else held the lock for too long, or took it from us. */
export class LockError extends LaketenderError {}

export function lockTaken(name: string): LockError {
  return new LockError(`The lock ${name} was taken from us while we held it.`);
}
