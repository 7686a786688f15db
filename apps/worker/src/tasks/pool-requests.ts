import { messageOf } from '@laketender/common/errors';
import type { PoolAnswer, PoolRequest } from '@laketender/contracts/batch-work';
import type { ClaimedJob } from '@laketender/store/repositories/job-repository';
import type { Task } from '@laketender/store/tasks/task';
import type { WorkerContext } from './context.ts';

/** Returns the function that answers a job's process while it shares a plan with the pool. */
export function poolAnswerer(
  job: ClaimedJob,
  { holder }: Task,
  { store, id, name, log }: WorkerContext,
  addToJobLog: (line: string) => void,
): (request: PoolRequest) => Promise<PoolAnswer> {
  const { batches, workers } = store;

  async function answer(request: PoolRequest): Promise<PoolAnswer> {
    switch (request.type) {
      case 'capacity':
        return workers.capacityOf(job.pool, id);
      case 'offer':
        await batches.offer(job, request);
        return 'done';
      case 'next': {
        if (request.finished) await batches.finish(holder, request.finished);
        const taken = await batches.takeOwn(job, { holder, worker: name });
        // The cause can quote a masked value. So it goes in the log, which only admins then read, and not in the progress.
        if (taken?.failure)
          addToJobLog(`Batch ${taken.number} runs here, since it failed on ${taken.failure}`);
        return {
          taken: taken ? { number: taken.number, run: taken.run } : null,
          finished: await batches.finishedAmong(job, request.instant, request.awaited),
        };
      }
      case 'withdraw':
        await batches.withdraw(job);
        return 'done';
    }
  }

  return (request) =>
    answer(request).catch((error: unknown) => {
      log.warn(`Cannot share the work of job ${job.id}: ${messageOf(error)}`);
      return 'unavailable';
    });
}
