import { LaketenderError } from '../errors.ts';
import type { Timing } from './timing.ts';

/** The port behind which each of Hudi's lock providers sits. */
export interface TableLock {
  /** Waits until the lock is ours. `token` names this holder to whoever finds it dead. */
  acquire(token: string, signal?: AbortSignal): Promise<HeldLock>;
  /** Whether a holder of ours seems to have died with it, and left something that `acquire` would clear. */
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
  /** Called before a holder of ours loses the lock for its silence, since it may be frozen and not dead. */
  fenceOut: (token: string) => Promise<void>;
}

/** Someone else held the lock for too long, or took it from us. */
export class LockError extends LaketenderError {}

export function lockTaken(name: string): LockError {
  return new LockError(`The lock ${name} was taken from us while we held it.`);
}
