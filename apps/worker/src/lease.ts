import type { LogWriter } from '@laketender/store/job-logs';
import type { ClaimedJob } from '@laketender/store/job-repository';
import { repeat } from '@laketender/store/loop';
import type { WorkerOptions } from './worker.ts';

const RENEW_EVERY_MS = 1000;
/**
 * Spark's own output goes in the job's log, but is not shown as progress, where it would hide
 * the job's steps.
 */
const SPARK_OUTPUT = /^spark: /;

export interface Lease {
  /** Aborts when the lease has been taken over or has expired. Another worker may then start the job. */
  lost: AbortSignal;
  /** Aborts when the job is cancelled. The abort reason is who cancelled. */
  cancelled: AbortSignal;
  overdue: AbortSignal;
  /** Adds a line to the job's log, and shows it as the job's progress. */
  note: (message: string) => void;
  release(): Promise<void>;
}

/**
 * Runs `work` while renewing a lease, which can only be kept or lost. Aborts `stopping` once `renew` returns
 * false, or has not succeeded for `leaseMs`.
 */
export async function whileLeased<T>(
  { title, renew, stopping }: { title: string; renew: () => Promise<boolean>; stopping: AbortController },
  { leaseMs, log }: WorkerOptions,
  work: () => Promise<T>,
): Promise<T> {
  const expiry = setTimeout(() => stopping.abort(), leaseMs);
  const renewing = repeat(
    RENEW_EVERY_MS,
    async () => void ((await renew()) ? expiry.refresh() : stopping.abort()),
    (error) => log(`${title} cannot renew its lease: ${error.message}`),
    { pauseFirst: true },
  );
  try {
    return await work();
  } finally {
    await renewing.stop();
    clearTimeout(expiry);
  }
}

/**
 * Keeps renewing an attempt's lease. Each renewal stores the progress and the log, and checks
 * whether the job has been cancelled.
 */
export function holdLease(
  job: ClaimedJob,
  jobLog: LogWriter,
  { store, leaseMs, timeLimitSeconds, log }: WorkerOptions,
): Lease {
  const [lost, cancelled] = [new AbortController(), new AbortController()];
  const overdue = new AbortController();
  const timeLimit = setTimeout(() => overdue.abort(timeLimitSeconds), timeLimitSeconds * 1000);
  const expiry = setTimeout(() => lost.abort(), leaseMs);
  const logFailure = (error: Error) => log(`Cannot record the progress of job ${job.id}: ${error.message}`);
  let progress: string | undefined;
  const renew = async () => {
    const renewed = await store.jobs.renew(job, leaseMs, progress);
    if (!renewed) return lost.abort();
    expiry.refresh();
    if (renewed.cancelledBy !== null) cancelled.abort(renewed.cancelledBy);
    await jobLog.flush();
  };
  // The first renewal waits: the claim has just granted the lease, and many jobs end before it
  // needs renewing.
  const renewing = repeat(RENEW_EVERY_MS, renew, logFailure, { pauseFirst: true });
  return {
    lost: lost.signal,
    cancelled: cancelled.signal,
    overdue: overdue.signal,
    note(message) {
      jobLog.add(message);
      if (!SPARK_OUTPUT.test(message)) progress = message;
    },
    async release() {
      await renewing.stop();
      [expiry, timeLimit].forEach(clearTimeout);
      if (!lost.signal.aborted) await jobLog.flush().catch(logFailure);
    },
  };
}
