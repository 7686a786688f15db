import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import {
  workReportSchema,
  type AttemptOutcome,
  type CheckupOrder,
  type WorkOrder,
} from '@laketender/contracts';

const STOP_GRACE_MS = 5000;
/** Long enough to take an attempt back, and for Spark to release Hudi's lock. */
const CANCEL_GRACE_MS = 90_000;
const SECRETS = ['DATABASE_URL', 'REDIS_URL', 'LAKETENDER_ADMIN_TOKEN', 'LAKETENDER_OIDC_CLIENT_SECRET'];

interface Controls {
  /** Asks the work to stop, and kills it if it has not done so after a few seconds. */
  stopping?: AbortSignal;
  /** The same with more patience, since no later attempt will tidy up. Its reason is who cancelled. */
  cancelled?: AbortSignal;
  /** As `cancelled`. Its reason is the time limit, in seconds. */
  overdue: AbortSignal;
  kill: AbortSignal;
  onProgress?: (message: string) => void;
  /** Takes each line of the process's standard error. */
  log: (line: string) => void;
}

/** Does the work in a process of its own, so that it can be killed and its memory is given back. */
export async function runInChild(
  program: string,
  order: WorkOrder | CheckupOrder,
  controls: Controls,
): Promise<AttemptOutcome> {
  const { stopping, cancelled, overdue, kill, onProgress } = controls;
  const preempted = whyEnded(controls);
  if (preempted) return preempted;

  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !SECRETS.includes(name)));
  const child = fork(program, { env, execArgv: [], stdio: ['ignore', 2, 'pipe', 'ipc'] });
  if (child.stderr) createInterface(child.stderr).on('line', controls.log);
  let outcome: AttemptOutcome | undefined;
  child.on('message', (message) => {
    const { data: report, error } = workReportSchema.safeParse(message);
    if (!report)
      outcome = { kind: 'failed', reason: `Its report is unreadable: ${error.message}`, retryable: false };
    else if ('progress' in report) onProgress?.(report.progress);
    else outcome = report.outcome;
  });
  // A send only fails when the process has died, which its exit reports.
  child.send(order, () => undefined);

  const deadlines: NodeJS.Timeout[] = [];
  const killNow = () => child.kill('SIGKILL');
  const stopWithin = (graceMs: number) => () => {
    child.kill('SIGUSR2');
    deadlines.push(setTimeout(killNow, graceMs));
  };
  const closed = new AbortController();
  stopping?.addEventListener('abort', stopWithin(STOP_GRACE_MS), closed);
  cancelled?.addEventListener('abort', stopWithin(CANCEL_GRACE_MS), closed);
  overdue.addEventListener('abort', stopWithin(CANCEL_GRACE_MS), closed);
  kill.addEventListener('abort', killNow, closed);
  try {
    await once(child, 'close');
  } finally {
    closed.abort();
    deadlines.forEach(clearTimeout);
  }

  const wasStopped = outcome?.kind === 'failed' || (overdue.aborted && outcome?.kind !== 'succeeded');
  if (outcome && !wasStopped) return outcome;
  return (
    whyEnded(controls) ??
    outcome ?? { kind: 'failed', reason: describeDeath(child), retryable: true, hasDied: true }
  );
}

function whyEnded({ stopping, cancelled, overdue, kill }: Controls): AttemptOutcome | undefined {
  if (cancelled?.aborted) return { kind: 'cancelled', reason: `Cancelled by ${String(cancelled.reason)}.` };
  if (overdue.aborted) {
    return {
      kind: 'failed',
      reason: `It ran past its worker's time limit of ${String(overdue.reason)} s.`,
      retryable: false,
    };
  }
  if (stopping?.aborted)
    return { kind: 'interrupted', reason: 'Its worker was stopped. The job runs again on the next one.' };
  if (kill.aborted) return { kind: 'failed', reason: 'Its worker lost the lease.', retryable: true };
  return undefined;
}

function describeDeath({
  signalCode,
  exitCode,
}: {
  signalCode: string | null;
  exitCode: number | null;
}): string {
  if (signalCode === null) return `Its process ended with status ${exitCode}. The worker's log says why.`;
  const hint = signalCode === 'SIGKILL' ? ', as happens when memory runs out' : '';
  return `Its process was killed by ${signalCode}${hint}.`;
}
