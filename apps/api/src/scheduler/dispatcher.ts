import { newJobSchema } from '@laketender/contracts/job-requests';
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
    const { schedules, jobs } = this.store;
    for (const pool of await schedules.poolsWithWaitingTables()) {
      // Jobs that wait for hung storage are not counted, so that they do not keep other tables out of the
      // queue.
      const { queued, running } = await jobs.countActive(pool, SCHEDULER);
      const room = Math.max(MIN_QUEUED, running) - queued;
      for (const { tableId, nextJob } of room > 0 ? await schedules.nextInPool(pool, room) : []) {
        await schedules.stopWaiting(tableId);
        const { request, reason, after } = nextJobSchema.parse(nextJob);
        // The idempotency key lets only one job follow a given job, so no job is submitted twice, even if two
        // replicas overlap or one dies here.
        const idempotencyKey = `laketender:after:${after}`;
        await jobs.submit({ id: tableId, pool }, { request, reason, requestedBy: SCHEDULER, idempotencyKey });
      }
    }
  }
}
