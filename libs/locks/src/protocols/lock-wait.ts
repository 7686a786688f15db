import { pause } from '@laketender/common/pause';
import { LockError, type LockContext } from '../lock.ts';

/** One wait for a lock. It reports each holder once, and throws after the lock timeout. */
export class LockWait {
  private readonly lockName: string;
  private readonly context: LockContext;
  private readonly signal: AbortSignal | undefined;
  private readonly deadline: number;
  private announced: string | undefined;

  constructor(lockName: string, context: LockContext, signal: AbortSignal | undefined) {
    this.lockName = lockName;
    this.context = context;
    this.signal = signal;
    this.deadline = Date.now() + context.timing.lockTimeoutMs;
  }

  /** Pauses until it is time to try the lock again. `advice` is appended to the timeout's error message. */
  async pauseFor(holder: string, advice = ''): Promise<void> {
    const { timing, onProgress } = this.context;
    const what = `for the lock ${this.lockName}, held by ${holder}`;
    if (Date.now() >= this.deadline) {
      throw new LockError(
        `Gave up after ${timing.lockTimeoutMs / 1000} s of waiting ${what}. ${advice}`.trim(),
      );
    }
    if (holder !== this.announced) onProgress(`Waiting ${what}`);
    this.announced = holder;
    await pause(timing.pollMs, this.signal);
  }
}
