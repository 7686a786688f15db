import { repeat, withLogFields, type Log, type Store } from '@laketender/store';
import type { TableRoots } from '@laketender/table-format';
import { runAttempt } from './attempt.ts';

const RECONCILE_EVERY_MS = 2000;

export interface WorkerOptions {
  store: Store;
  roots: TableRoots;
  pool: string;
  /** How many jobs run at once, each on a different table. */
  concurrency: number;
  memoryBytes: number | undefined;
  /** How long a worker may go unheard before its jobs are given to another. */
  leaseMs: number;
  /** The built form of `job-process.ts`. */
  jobProgram: string;
  log: Log;
}

export interface RunningWorker {
  /** Interrupts the jobs in progress, and puts them back in the queue. */
  stop(): Promise<void>;
}

export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const { store, pool, concurrency, leaseMs, log } = options;
  const stopping = new AbortController();
  const inHand = new Set<Promise<void>>();

  const work = async (jobId: string) => {
    if (stopping.signal.aborted) return;
    const job = await store.jobs.claim(jobId, leaseMs);
    if (!job) return;
    const title = `Job ${job.id} (${job.service} of ${job.table.name})`;
    log(`${title} started attempt ${job.attempts}.`);
    const outcome = await runAttempt(job, options, stopping.signal);
    await store.jobs.settle(job, outcome);
    log(`${title} ${outcome.kind}. ${outcome.reason}`);
  };

  const consumer = await store.queues.consume(pool, concurrency, (jobId) => {
    const working = withLogFields({ jobId, pool }, () => work(jobId)).finally(() => inHand.delete(working));
    inHand.add(working);
    return working;
  });
  const reconciler = repeat(
    RECONCILE_EVERY_MS,
    () => store.jobs.reconcile(pool),
    (error) => log(`Cannot check for waiting jobs: ${error.message}`),
  );

  return {
    stop: async () => {
      stopping.abort();
      await Promise.all([consumer.close(), reconciler.stop()]);
      // With Redis away, the consumer closes without waiting for them.
      await Promise.allSettled(inHand);
    },
  };
}
