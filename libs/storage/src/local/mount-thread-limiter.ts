import { LaketenderError } from '@laketender/common/errors';

const MAX_THREADS_PER_MOUNT = 4;

export class HungMountError extends LaketenderError {}

interface Call {
  mount: string;
  isOverdue: boolean;
  start: () => void;
  refuse: () => void;
}

/**
 * Shares Node's file threads among network mounts. A call that hangs in the kernel keeps its thread, so no
 * mount gets more than half of the threads, and one always stays free for name lookups and local disks.
 */
export class MountThreadLimiter {
  private readonly running = new Set<Call>();
  private readonly waiting = new Map<string, Call[]>();
  private readonly maxThreads: number;
  private readonly maxThreadsPerMount: number;

  constructor(
    threads: number,
    private readonly deadlineMs: number,
  ) {
    this.maxThreads = Math.max(1, threads - 1);
    this.maxThreadsPerMount = Math.max(1, Math.min(MAX_THREADS_PER_MOUNT, Math.floor(threads / 2)));
  }

  /**
   * Runs `work`, which must use one thread at a time. The call fails at its deadline, or at once if only
   * overdue calls are ahead of it.
   */
  run<T>(mount: string, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const call: Call = {
        mount,
        isOverdue: false,
        refuse: () => reject(this.errorFor(mount)),
        start: () => {
          const deadline = setTimeout(() => {
            call.isOverdue = true;
            call.refuse();
            this.advance();
          }, this.deadlineMs);
          this.running.add(call);
          void work()
            .then(resolve, reject)
            .finally(() => {
              clearTimeout(deadline);
              this.running.delete(call);
              this.advance();
            });
        },
      };
      if (!this.waiting.get(mount)?.push(call)) this.waiting.set(mount, [call]);
      this.advance();
    });
  }

  private advance(): void {
    for (const [mount, calls] of [...this.waiting]) {
      const before = calls.length;
      while (calls.length > 0 && this.aheadOf(mount).length === 0) calls.shift()!.start();
      if (this.aheadOf(mount).every(({ isOverdue }) => isOverdue))
        for (const call of calls.splice(0)) call.refuse();
      // A mount that has had its turn goes to the back of the queue.
      if (calls.length < before) this.waiting.delete(mount);
      if (calls.length > 0) this.waiting.set(mount, calls);
    }
  }

  /** Returns the running calls that block the mount: one of them must end before it gets another thread. */
  private aheadOf(mount: string): Call[] {
    const all = [...this.running];
    const own = all.filter((call) => call.mount === mount);
    if (own.length >= this.maxThreadsPerMount) return own;
    return all.length >= this.maxThreads ? all : [];
  }

  private errorFor(mount: string): HungMountError {
    const hung = new Set([...this.running].filter(({ isOverdue }) => isOverdue).map((call) => call.mount));
    const silence = `not answered for ${this.deadlineMs / 1000} s`;
    return new HungMountError(
      hung.has(mount)
        ? `The mount ${mount} has ${silence}.`
        : `The mount ${mount} cannot be read while others that have ${silence} hold the file threads. Raise UV_THREADPOOL_SIZE.`,
    );
  }
}
