import type { PoolCapacity } from '@laketender/contracts/batch-work';
import type { Worker } from '../generated/client.ts';
import { databaseNow, fromNow, NOW } from '../sql/statements.ts';
import { Repository } from './repository.ts';

export type WorkerReport = Omit<Worker, 'startedAt' | 'seenAt' | 'expiresAt'>;

/** Each worker has a row, through which the API sees it and asks it to drain. */
export class WorkerRepository extends Repository {
  /** Stores a worker's state, which holds for `validMs`. Returns whether the worker should drain. */
  async report(worker: WorkerReport, validMs: number): Promise<boolean> {
    const { id, pool, host, pid, concurrency, memoryBytes, engine, timeLimitSeconds, querySlots } = worker;
    const [{ draining }] = await this.db.$queryRaw<[{ draining: boolean }]>`
      INSERT INTO workers (id, pool, host, pid, concurrency, "memoryBytes", engine, "timeLimitSeconds", "querySlots",
        running, load, "freeMemoryBytes", draining, "startedAt", "seenAt", "expiresAt")
      VALUES (${id}::uuid, ${pool}, ${host}, ${pid}, ${concurrency}, ${memoryBytes}, ${engine}, ${timeLimitSeconds},
        ${querySlots}, ${worker.running}, ${worker.load}, ${worker.freeMemoryBytes}, ${worker.draining}, ${NOW}, ${NOW},
        ${fromNow(validMs)})
      ON CONFLICT (id) DO UPDATE SET running = excluded.running, load = excluded.load,
        "freeMemoryBytes" = excluded."freeMemoryBytes", draining = workers.draining OR excluded.draining,
        "seenAt" = excluded."seenAt", "expiresAt" = excluded."expiresAt"
      RETURNING draining`;
    return draining;
  }

  /** The workers that are running, whether or not they drain. */
  async live(): Promise<Worker[]> {
    return this.db.worker.findMany({
      where: { expiresAt: { gt: await databaseNow(this.db) } },
      orderBy: { id: 'asc' },
    });
  }

  /** Counts a pool's workers that take work, and their slots. The worker `withId` counts even while it drains. */
  async capacityOf(pool: string, withId: string): Promise<PoolCapacity> {
    const [capacity] = await this.db.$queryRaw<[PoolCapacity]>`
      SELECT count(*)::int AS workers, coalesce(sum(concurrency), 0)::int AS slots FROM workers
      WHERE pool = ${pool} AND (id = ${withId}::uuid OR NOT draining AND "expiresAt" > ${NOW})`;
    return capacity;
  }

  /** Returns undefined if no running worker has this id. */
  async setDraining(id: string, draining: boolean | undefined): Promise<Worker | undefined> {
    const where = { id, expiresAt: { gt: await databaseNow(this.db) } };
    const [row] = await this.db.worker.updateManyAndReturn({ where, data: { draining } });
    return row;
  }

  /** Deletes one worker, those that expired before a time, or all. Returns their ids. */
  async remove(which: { id: string } | { expiredBefore: Date } | 'all'): Promise<string[]> {
    const where = which === 'all' ? {} : 'id' in which ? which : { expiresAt: { lt: which.expiredBefore } };
    const ids = (await this.db.worker.findMany({ where, select: { id: true } })).map(({ id }) => id);
    await this.db.worker.deleteMany({ where: { id: { in: ids } } });
    return ids;
  }
}
