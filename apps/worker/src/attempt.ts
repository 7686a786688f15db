import { lockSchema, serviceSchema, type AttemptOutcome, type WorkOrder } from '@laketender/contracts';
import { whyNoJobs } from '@laketender/policy';
import {
  OutsideRootsError,
  repeat,
  toTableSettings,
  UnusablePathError,
  type JobRow,
} from '@laketender/store';
import { runInChild } from './child.ts';
import type { WorkerOptions } from './worker.ts';

const RENEW_EVERY_MS = 1000;

/** Runs one attempt at a claimed job, and holds its lease meanwhile. */
export async function runAttempt(
  job: JobRow,
  options: WorkerOptions,
  stopping: AbortSignal,
): Promise<AttemptOutcome> {
  const lease = holdLease(job, options);
  try {
    const order = await toWorkOrder(job, options);
    if ('kind' in order) return order;
    const outcome = await runInChild(options.jobProgram, order, {
      stopping,
      kill: lease.lost,
      onProgress: lease.note,
    });
    return reasonAfterEarlierAttempts(job, outcome);
  } catch (error) {
    const lasting = error instanceof OutsideRootsError || error instanceof UnusablePathError;
    return {
      kind: 'failed',
      reason: error instanceof Error ? error.message : String(error),
      retryable: !lasting,
    };
  } finally {
    await lease.release();
  }
}

/** The table's settings and its links may have changed since the job was asked for, so both are checked again. */
async function toWorkOrder(
  job: JobRow,
  { roots, memoryBytes }: WorkerOptions,
): Promise<WorkOrder | AttemptOutcome> {
  const { lock, paused, writer } = toTableSettings(job.table);
  const obstacle = whyNoJobs({ lock, paused });
  if (obstacle !== undefined) return { kind: 'skipped', reason: obstacle };
  return {
    service: serviceSchema.parse(job.service),
    path: await roots.resolveTable(job.table.path),
    lock: await roots.resolveLock(lockSchema.parse(lock)),
    writer,
    pendingOnly: job.pendingOnly,
    memoryBytes,
  };
}

function reasonAfterEarlierAttempts(job: JobRow, outcome: AttemptOutcome): AttemptOutcome {
  if (outcome.kind !== 'skipped' || job.attempts === 1) return outcome;
  return { ...outcome, reason: `${outcome.reason} An earlier attempt may have committed: see the timeline.` };
}

/** Renews the lease, with the latest progress. Once it is taken or has run out, another worker may start the job. */
function holdLease(job: JobRow, { store, leaseMs, log }: WorkerOptions) {
  const lost = new AbortController();
  const expiry = setTimeout(() => lost.abort(), leaseMs);
  let progress: string | undefined;
  const renewing = repeat(
    RENEW_EVERY_MS,
    async () => {
      if (await store.jobs.renew(job, leaseMs, progress)) expiry.refresh();
      else lost.abort();
    },
    (error) => log(`Cannot renew the lease of job ${job.id}: ${error.message}`),
  );
  return {
    lost: lost.signal,
    note: (message: string) => void (progress = message),
    release: async () => {
      await renewing.stop();
      clearTimeout(expiry);
    },
  };
}
