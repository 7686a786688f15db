import type { AttemptOutcome } from '@laketender/contracts/job-work';
import type { Payload } from '@laketender/contracts/process-protocol';
import type { ProcessPool } from './process-pool.ts';

const STOP_GRACE_MS = 5000;
/** Long enough to roll an attempt back, and for Spark to release Hudi's lock. */
const CANCEL_GRACE_MS = 90_000;

export interface AttemptControls {
  /** Asks the work to stop, and kills it if it has not done so after a few seconds. */
  stopping?: AbortSignal;
  /**
   * Like `stopping`, with a longer grace period, since no later attempt will clean up. The abort reason is who
   * cancelled.
   */
  cancelled?: AbortSignal;
  /** Like `cancelled`. The abort reason is the time limit, in seconds. */
  overdue: AbortSignal;
  /** Kills the work at once, since its lease has ended. */
  lost?: AbortSignal;
  onProgress?: (message: string) => void;
  /** Takes each line of the process's standard error. */
  log: (line: string) => void;
}

/** Runs a job's attempt, a batch, a refresh or a full check in a child process, and explains however it ends. */
export async function attemptInProcess<Kind extends 'job' | 'batch' | 'refresh' | 'full-check'>(
  pool: ProcessPool,
  kind: Kind,
  order: Payload<Kind, 'order'>,
  controls: AttemptControls,
  answer?: (request: Payload<Kind, 'request'>) => Promise<Payload<Kind, 'answer'>>,
): Promise<AttemptOutcome> {
  const preempted = whyStopped(controls);
  if (preempted) return preempted;
  const { stopping, cancelled, overdue, lost, onProgress, log } = controls;
  const stops = [
    { signal: stopping, graceMs: STOP_GRACE_MS },
    { signal: cancelled, graceMs: CANCEL_GRACE_MS },
    { signal: overdue, graceMs: CANCEL_GRACE_MS },
    { signal: lost, graceMs: 0 },
  ];
  const ending = await pool.run(kind, order, { stops, answer, onProgress, log });
  if ('death' in ending) {
    const result = { code: 'worker-lost' } as const;
    return (
      whyStopped(controls) ?? { kind: 'failed', reason: ending.death, retryable: true, hasDied: true, result }
    );
  }
  const outcome: AttemptOutcome = ending.result;
  const mayBeStopped = outcome.kind === 'failed' || (overdue.aborted && outcome.kind !== 'succeeded');
  return (mayBeStopped && whyStopped(controls)) || outcome;
}

/** Runs `work` with a signal that aborts after `seconds`, with that number as its reason. */
export async function withTimeLimit<T>(
  seconds: number,
  work: (overdue: AbortSignal) => Promise<T>,
): Promise<T> {
  const overdue = new AbortController();
  const limit = setTimeout(() => overdue.abort(seconds), seconds * 1000);
  try {
    return await work(overdue.signal);
  } finally {
    clearTimeout(limit);
  }
}

function whyStopped({ stopping, cancelled, overdue, lost }: AttemptControls): AttemptOutcome | undefined {
  if (cancelled?.aborted) return { kind: 'cancelled', reason: `Cancelled by ${String(cancelled.reason)}.` };
  if (overdue.aborted) {
    const reason = `It ran past its worker's time limit of ${String(overdue.reason)} s.`;
    return { kind: 'failed', reason, retryable: false, result: { code: 'timeout' } };
  }
  if (stopping?.aborted)
    return { kind: 'interrupted', reason: 'Its worker was stopped. The job runs again on the next one.' };
  if (lost?.aborted)
    return {
      kind: 'failed',
      reason: 'Its worker lost the lease.',
      retryable: true,
      result: { code: 'worker-lost' },
    };
  return undefined;
}
