import type { Page } from '@laketender/contracts/paging';
import { workerSchema, type Pool, type Worker, type WorkerChange } from '@laketender/contracts/pools';
import type { WorkerRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { Injectable, NotFoundException } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';

/** A pool exists as soon as a table, a job or a worker names it. */
@Injectable()
export class PoolsService {
  constructor(private readonly store: Store) {}

  /**
   * Lists all pools and workers, since workers serve every team. The counts cover only the caller's tables.
   */
  async list(caller: Teams = {}): Promise<Page<Pool>> {
    const allWorkers = await this.store.workers.live();
    const loads = await this.store.fleet.poolLoads(
      caller.teams,
      allWorkers.map(({ pool }) => pool),
    );
    const items = [...loads].map(([name, load]): Pool => {
      const workers = allWorkers.filter(({ pool }) => pool === name);
      const slots = workers.reduce((sum, { draining, concurrency }) => sum + (draining ? 0 : concurrency), 0);
      return { name, ...load, slots, workers: workers.map(toWorker) };
    });
    return { items, next: null };
  }

  async change(id: string, data: WorkerChange): Promise<Worker> {
    const row = await this.store.workers.setDraining(id, data.draining);
    if (!row) throw new NotFoundException(`No running worker has the id ${id}.`);
    return toWorker(row);
  }
}

function toWorker(row: WorkerRow): Worker {
  return workerSchema.parse({
    ...row,
    startedAt: row.startedAt.toISOString(),
    seenAt: row.seenAt.toISOString(),
  });
}
