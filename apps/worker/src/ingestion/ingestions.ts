import { withLogFields } from '@laketender/store/log';
import { Stalls, type StorageWatch } from '../storage-watch.ts';
import type { WorkerOptions } from '../worker.ts';
import { superviseIngestion } from './supervise.ts';

/** The ingestions that a worker runs. */
export class Ingestions {
  private readonly running = new Map<AbortController, Promise<void>>();
  private readonly stalls: Stalls;
  private isClosed = false;

  constructor(
    private readonly options: WorkerOptions,
    private readonly storage: StorageWatch,
  ) {
    this.stalls = new Stalls(storage);
  }

  /**
   * Called repeatedly. Each call claims at most one ingestion, so that a pool's workers share the ingestions.
   */
  async attend(mayTake: boolean): Promise<void> {
    const { store, pool, leaseMs, ingestionSlots, log } = this.options;
    if (!mayTake) return this.stopAll();
    const hasRoom = this.running.size - this.stalls.count < ingestionSlots;
    const run = hasRoom ? await store.ingestions.claim(pool, leaseMs) : null;
    if (!run) return;
    if (this.isClosed) return store.ingestions.release(run);
    const stopping = new AbortController();
    const supervise = () => superviseIngestion(run, this.options, this.storage, stopping);
    const supervising = withLogFields({ pool }, () => this.stalls.during([run.table.path], supervise))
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
