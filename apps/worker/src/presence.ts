import { randomUUID } from 'node:crypto';
import { availableParallelism, freemem, hostname, loadavg } from 'node:os';
import type { WorkerOptions } from './worker.ts';

/** A worker's row in the database, through which the API sees the worker and asks it to drain. */
export class Presence {
  private readonly id = randomUUID();

  constructor(private readonly options: WorkerOptions) {}

  /** Updates the worker's row. Returns whether the worker should drain. */
  async report(running: number, isStopping: boolean): Promise<boolean> {
    const { store, pool, concurrency, memoryBytes, engine, timeLimitSeconds, querySlots, leaseMs } =
      this.options;
    const seenAt = await store.now();
    const update = {
      running,
      load: (loadavg()[0] ?? 0) / availableParallelism(),
      freeMemoryBytes: freemem(),
      seenAt,
      expiresAt: new Date(seenAt.getTime() + leaseMs),
      ...(isStopping && { draining: true }),
    };
    const create = {
      id: this.id,
      pool,
      host: hostname(),
      pid: process.pid,
      concurrency,
      memoryBytes,
      engine,
      timeLimitSeconds,
      querySlots,
      ...update,
    };
    return (await store.db.worker.upsert({ where: { id: this.id }, create, update })).draining;
  }

  async leave(): Promise<void> {
    await this.options.store.db.worker.deleteMany({ where: { id: this.id } });
  }
}
