import { AsyncResource } from 'node:async_hooks';
import type { AttemptOutcome } from '@laketender/contracts/work';
import { Child, type Controls, type Order } from './child.ts';

/** A process that has been idle for this long is ended. One idle process is always kept. */
const IDLE_MS = 60_000;

/**
 * A worker's pool of job processes. An idle process waits for the next job with the engine already loaded.
 */
export class Children {
  /** A stack of idle processes: the one that worked last is on top, and is taken first. */
  private readonly idle: { child: Child; since: number }[] = [];
  private readonly trimming = setInterval(() => this.trim(), IDLE_MS / 4).unref();
  private readonly start: () => Child;
  private isClosed = false;

  constructor(program: string, log: (line: string) => void) {
    // Bound here, so that a process's output between jobs does not get the log fields of the job during which
    // the process was started.
    this.start = AsyncResource.bind(() => new Child(program, log));
    this.keep(this.start());
  }

  async run(order: Order, controls: Controls): Promise<AttemptOutcome> {
    const child = this.take();
    try {
      return await child.run(order, controls);
    } finally {
      if (child.isAlive) this.keep(child);
      else if (!this.isClosed && controls.stopping?.aborted !== true) this.keep(this.start());
    }
  }

  /** Ends the idle processes. Call it once no job is running. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.trimming);
    await Promise.all(this.idle.splice(0).map(({ child }) => child.end()));
  }

  private take(): Child {
    for (let top = this.idle.pop(); top; top = this.idle.pop()) if (top.child.isAlive) return top.child;
    return this.start();
  }

  private keep(child: Child): void {
    if (this.isClosed) void child.end();
    else this.idle.push({ child, since: performance.now() });
  }

  private trim(): void {
    const stale = this.idle.slice(0, -1).filter(({ since }) => performance.now() - since > IDLE_MS);
    for (const { child } of this.idle.splice(0, stale.length)) void child.end();
  }
}
