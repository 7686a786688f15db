import type { Page } from '@laketender/contracts/paging';
import { workerSchema, type Pool, type Worker, type WorkerChange } from '@laketender/contracts/pools';
import type { WorkerRow } from '@laketender/store/models';
import { Store } from '@laketender/store/store';
import { Injectable, NotFoundException } from '@nestjs/common';
import { isOwnedBy, tablesOf, type Teams } from '../auth/teams.ts';

/** A pool exists as soon as a table, a job or a worker names it. */
@Injectable()
export class PoolsService {
  constructor(private readonly store: Store) {}

  /**
   * Lists all pools and workers, since workers serve every team. The counts cover only the caller's tables.
   */
  async list(caller: Teams = {}): Promise<Page<Pool>> {
    const { db } = this.store;
    const now = await this.store.now();
    const [workers, tables, jobs, waits] = await Promise.all([
      this.store.workers.live(),
      db.tableSchedule.groupBy({
        by: ['pool'],
        where: { table: tablesOf(caller) },
        _count: { _all: true, rank: true },
      }),
      db.job.groupBy({
        by: ['pool', 'state'],
        where: { state: { in: ['queued', 'running'] }, table: tablesOf(caller) },
        _count: true,
        _min: { createdAt: true },
      }),
      db.$queryRaw<{ pool: string; ms: number | null }[]>`
        SELECT pool, avg(extract(epoch FROM "startedAt" - "createdAt") * 1000)::float8 AS ms FROM jobs
        WHERE "finishedAt" > ${new Date(now.getTime() - 3_600_000)}
          AND "tableId" IN (SELECT id FROM tables WHERE ${isOwnedBy(caller)})
        GROUP BY pool`,
    ]);
    const names = [...new Set([...workers, ...tables, ...jobs].map(({ pool }) => pool))].sort();
    const items = names.map((name): Pool => {
      const isOwn = ({ pool }: { pool: string }): boolean => pool === name;
      const [queued, running] = ['queued', 'running'].map((state) =>
        jobs.find((group) => isOwn(group) && group.state === state),
      );
      const counts = tables.find(isOwn)?._count;
      return {
        name,
        tables: counts?._all ?? 0,
        slots: workers
          .filter(isOwn)
          .reduce((sum, { draining, concurrency }) => sum + (draining ? 0 : concurrency), 0),
        running: running?._count ?? 0,
        queued: queued?._count ?? 0,
        inLine: counts?.rank ?? 0,
        oldestQueuedAt: queued?._min.createdAt?.toISOString() ?? null,
        meanWaitMs: waits.find(isOwn)?.ms ?? null,
        workers: workers.filter(isOwn).map(toWorker),
      };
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
