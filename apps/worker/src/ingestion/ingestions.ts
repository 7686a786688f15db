import { withLogFields } from '@laketender/store';
import type { WorkerOptions } from '../worker.ts';
import { superviseIngestion } from './supervise.ts';

/** The ingestions that a worker runs. */
export class Ingestions {
  private readonly running = new Map<AbortController, Promise<void>>();
  private isClosed = false;

  constructor(private readonly options: WorkerOptions) {}

  /** To be called again and again. It takes one at a time, so that a pool's workers share them. */
  async attend(mayTake: boolean): Promise<void> {
    const { store, pool, leaseMs, ingestionSlots, log } = this.options;
    if (!mayTake) return this.stopAll();
    const run = this.running.size < ingestionSlots ? await store.ingestions.claim(pool, leaseMs) : null;
    if (!run) return;
    if (this.isClosed) return store.ingestions.release(run);
    const stopping = new AbortController();
    const supervising = withLogFields({ pool }, () => superviseIngestion(run, this.options, stopping))
      .catch((error: Error) => log(`Cannot record the end of the ingestion ${run.name}: ${error.message}`))
      .finally(() => this.running.delete(stopping));
    this.running.set(stopping, supervising);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.stopAll();
    await Promise.all(this.running.values());
  }

  private stopAll(): void {
    for (const stopping of this.running.keys()) stopping.abort();
  }
}
