import { pause } from '@laketender/common/pause';
import {
  nextBatchSchema,
  poolCapacitySchema,
  type PoolAnswer,
  type PoolRequest,
} from '@laketender/contracts/batch-work';
import type { WorkerPool } from '@laketender/services/service/worker-pool';

const RETRY_MS = 1000;

/** The pool as a job's process reaches it: through its worker. It waits out an outage of the database. */
export function linkedPool(
  shareAboveBytes: number,
  send: (request: PoolRequest) => Promise<PoolAnswer>,
  signal: AbortSignal,
): WorkerPool {
  async function ask(request: PoolRequest): Promise<PoolAnswer> {
    for (;;) {
      const answer = await send(request);
      if (answer !== 'unavailable') return answer;
      await pause(RETRY_MS, signal);
    }
  }
  return {
    shareAboveBytes,
    capacity: async () => poolCapacitySchema.parse(await ask({ type: 'capacity' })),
    offer: async (offer) => void (await ask({ type: 'offer', ...offer })),
    next: async (instant, finished, awaited) =>
      nextBatchSchema.parse(await ask({ type: 'next', instant, finished, awaited })),
    // A stopped job has little time to roll back, and this fails only if the job is stopped or its worker has gone.
    withdraw: async () => void (signal.aborted || (await ask({ type: 'withdraw' }).catch(() => undefined))),
  };
}
