import { newJobSchema } from '@laketender/contracts/job-requests';
import { AT_ONCE } from '@laketender/store/clock';
import { WAITING_FOR_STORAGE } from '@laketender/store/job-repository';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';

const SCHEDULER = 'the scheduler';
const MIN_QUEUED = 8;

export const nextJobSchema = z.object({
  request: newJobSchema,
  reason: z.string(),
  after: z.string().nullable(),
});

/**
 * Turns the first waiting decisions of each pool into jobs. Queues are kept short, so that the order of jobs
 * is fixed as late as possible.
 */
@Injectable()
export class Dispatcher {
  constructor(private readonly store: Store) {}

  async round(): Promise<void> {
    const { table, job } = this.store.db;
    for (const { pool } of await this.poolsWithALine()) {
      const [queued, running] = await Promise.all([
        // Jobs that wait for hung storage are not counted, so that they do not keep other tables out of the
        // queue.
        job.count({
          where: { pool, state: 'queued', requestedBy: SCHEDULER, reason: { not: WAITING_FOR_STORAGE } },
        }),
        job.count({ where: { pool, state: 'running' } }),
      ]);
      const take = Math.max(MIN_QUEUED, running) - queued;
      if (take <= 0) continue;
      const select = { id: true, pool: true, nextJob: true };
      for (const row of await table.findMany({
        where: { pool, place: { not: null }, nextDecisionAt: { gt: await this.store.now() } },
        orderBy: { place: 'asc' },
        select,
        take,
      })) {
        await table.updateMany({ where: { id: row.id }, data: { place: null, nextDecisionAt: AT_ONCE } });
        const { request, reason, after } = nextJobSchema.parse(row.nextJob);
        // The idempotency key lets only one job follow a given job, so no job is submitted twice, even with
        // two leaders or one that dies here.
        await this.store.jobs.submit(row, {
          request,
          reason,
          requestedBy: SCHEDULER,
          idempotencyKey: `laketender:after:${after}`,
        });
      }
    }
  }

  /**
   * Returns the pools that have waiting tables. The query skips through the index from one pool to the next,
   * so many waiting tables cost no more than a few.
   */
  private poolsWithALine(): Promise<{ pool: string }[]> {
    return this.store.db.$queryRaw`
      WITH RECURSIVE pools (pool) AS (
        SELECT min(pool) FROM tables WHERE place IS NOT NULL
        UNION ALL
        SELECT (SELECT min(pool) FROM tables WHERE place IS NOT NULL AND pool > pools.pool)
        FROM pools WHERE pool IS NOT NULL)
      SELECT pool FROM pools WHERE pool IS NOT NULL`;
  }
}
