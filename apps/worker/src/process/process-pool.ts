import { AsyncResource } from 'node:async_hooks';
import type { Payload, ProcessKind } from '@laketender/contracts/process-protocol';
import { ChildProcess, type OrderControls, type OrderEnding, type ProcessOptions } from './child-process.ts';

const TRIM_EVERY_MS = 15_000;
/** Long enough for the next batch of a plan to arrive. */
const LARGE_IDLE_MS = 3000;

export interface PoolOptions extends ProcessOptions {
  /** A process that has been idle for this long is ended. */
  idleMs: number;
  /** Whether one idle process is always kept, so that an order does not wait for the engine to load. */
  keepsOneReady?: boolean;
}

interface IdleProcess {
  child: ChildProcess;
  since: number;
}

/** Runs orders in child processes, and reuses those that can take another. */
export class ProcessPool {
  /** A stack: the process that worked last is on top, and is taken first. */
  private readonly idle: IdleProcess[] = [];
  private readonly trimming = setInterval(() => this.trim(), TRIM_EVERY_MS).unref();
  private readonly start: () => ChildProcess;
  private isClosed = false;

  constructor(private readonly options: PoolOptions) {
    // Bound here, so that a process's output between orders does not get the log fields of the order during which the
    // process was started.
    this.start = AsyncResource.bind(() => new ChildProcess(options));
    if (options.keepsOneReady) this.keep(this.start());
  }

  async run<Kind extends ProcessKind>(
    kind: Kind,
    order: Payload<Kind, 'order'>,
    controls: OrderControls<Kind>,
  ): Promise<OrderEnding<Kind>> {
    const child = this.take();
    try {
      return await child.run(kind, order, controls);
    } finally {
      if (child.isAlive) this.keep(child);
      else if (this.options.keepsOneReady && !this.isClosed) this.keep(this.start());
    }
  }

  /** Ends the idle processes. From now on, each process ends with its order. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.trimming);
    await Promise.all(this.idle.splice(0).map(({ child }) => child.end()));
  }

  private take(): ChildProcess {
    for (let top = this.idle.pop(); top; top = this.idle.pop()) if (top.child.isAlive) return top.child;
    return this.start();
  }

  private keep(child: ChildProcess): void {
    if (this.isClosed) return void child.end();
    const entry = { child, since: performance.now() };
    this.idle.push(entry);
    if (child.isLarge) setTimeout(() => this.endIfIdle(entry), LARGE_IDLE_MS).unref();
  }

  private endIfIdle(entry: IdleProcess): void {
    if (!this.idle.includes(entry)) return;
    this.idle.splice(this.idle.indexOf(entry), 1);
    void entry.child.end();
    if (this.options.keepsOneReady && this.idle.length === 0) this.keep(this.start());
  }

  private trim(): void {
    const { idleMs, keepsOneReady } = this.options;
    const spare = keepsOneReady ? this.idle.slice(0, -1) : this.idle;
    const stale = spare.filter(({ since }) => performance.now() - since > idleMs);
    for (const { child } of this.idle.splice(0, stale.length)) void child.end();
  }
}
