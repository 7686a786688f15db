import { AsyncResource } from 'node:async_hooks';
import type { AttemptOutcome } from '@laketender/contracts';
import { Child, type Controls, type Order } from './child.ts';

/** All but one of the idle processes end after so long. */
const IDLE_MS = 60_000;

/** A worker's job processes. One that has started and loaded the engine waits for the next job. */
export class Children {
  /** The one that worked last is on top, and is taken first. */
  private readonly idle: { child: Child; since: number }[] = [];
  private readonly trimming = setInterval(() => this.trim(), IDLE_MS / 4).unref();
  private readonly start: () => Child;
  private isClosed = false;

  constructor(program: string, log: (line: string) => void) {
    // Bound here, so that what a process says between jobs is not logged as of the job that it was started in.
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

  /** For when no job runs any more. */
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
