import { fork } from 'node:child_process';
import { once } from 'node:events';
import { workReportSchema, type AttemptOutcome, type WorkOrder } from '@laketender/contracts';

const GRACE_MS = 5000;
const SECRETS = ['DATABASE_URL', 'REDIS_URL', 'LAKETENDER_ADMIN_TOKEN'];

const INTERRUPTED: AttemptOutcome = {
  kind: 'interrupted',
  reason: 'Its worker was stopped. The job runs again on the next one.',
};

interface Controls {
  /** Asks the work to stop, and kills it if it has not done so after a few seconds. */
  stopping: AbortSignal;
  kill: AbortSignal;
  onProgress: (message: string) => void;
}

/** Does the work in a process of its own, so that it can be killed and its memory is given back. */
export async function runInChild(
  program: string,
  order: WorkOrder,
  controls: Controls,
): Promise<AttemptOutcome> {
  const { stopping, kill, onProgress } = controls;
  const lostLease: AttemptOutcome = { kind: 'failed', reason: 'Its worker lost the lease.', retryable: true };
  if (stopping.aborted) return INTERRUPTED;
  if (kill.aborted) return lostLease;

  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !SECRETS.includes(name)));
  const child = fork(program, { env, execArgv: [], stdio: ['ignore', 2, 2, 'ipc'] });
  let outcome: AttemptOutcome | undefined;
  child.on('message', (message) => {
    const { data: report, error } = workReportSchema.safeParse(message);
    if (!report)
      outcome = { kind: 'failed', reason: `Its report is unreadable: ${error.message}`, retryable: false };
    else if ('progress' in report) onProgress(report.progress);
    else outcome = report.outcome;
  });
  // A send only fails when the process has died, which its exit reports.
  child.send(order, () => undefined);

  let deadline: NodeJS.Timeout | undefined;
  const killNow = () => child.kill('SIGKILL');
  const askToStop = () => {
    child.kill('SIGUSR2');
    deadline = setTimeout(killNow, GRACE_MS);
  };
  stopping.addEventListener('abort', askToStop);
  kill.addEventListener('abort', killNow);
  try {
    await once(child, 'close');
  } finally {
    stopping.removeEventListener('abort', askToStop);
    kill.removeEventListener('abort', killNow);
    clearTimeout(deadline);
  }

  if (outcome && outcome.kind !== 'failed') return outcome;
  if (stopping.aborted) return INTERRUPTED;
  if (kill.aborted) return lostLease;
  return outcome ?? { kind: 'failed', reason: describeDeath(child), retryable: true };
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
