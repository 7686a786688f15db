import { AsyncResource } from 'node:async_hooks';
import { fork, type ChildProcess } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { RefreshOrder } from '@laketender/contracts/derived-work';
import {
  workReportSchema,
  type AttemptOutcome,
  type CheckupOrder,
  type WorkOrder,
} from '@laketender/contracts/work';

const STOP_GRACE_MS = 5000;
/** Long enough to roll an attempt back, and for Spark to release Hudi's lock. */
const CANCEL_GRACE_MS = 90_000;
const SECRETS = [
  'DATABASE_URL',
  'REDIS_URL',
  'LAKETENDER_REDIS_SENTINEL_PASSWORD',
  'LAKETENDER_ADMIN_TOKEN',
  'LAKETENDER_OIDC_CLIENT_SECRET',
];

export type Order = WorkOrder | CheckupOrder | RefreshOrder;

interface Ending {
  outcome?: AttemptOutcome;
  takesMore?: boolean;
}

export interface Controls {
  /** Asks the work to stop, and kills it if it has not done so after a few seconds. */
  stopping?: AbortSignal;
  /**
   * Like `stopping`, with a longer grace period, since no later attempt will clean up. The
   * abort reason is who cancelled.
   */
  cancelled?: AbortSignal;
  /** Like `cancelled`. The abort reason is the time limit, in seconds. */
  overdue: AbortSignal;
  kill: AbortSignal;
  onProgress?: (message: string) => void;
  /** Takes each line of the process's standard error. */
  log: (line: string) => void;
}

/** A child process that runs one order at a time, so that the work can be killed and its memory freed. */
export class Child {
  private readonly process: ChildProcess;
  private readonly closed: Promise<void>;
  private startFailure: Error | undefined;
  private logOfOrder: Controls['log'] | undefined;

  /** `log` receives the process's standard error between orders. */
  constructor(program: string, log: Controls['log']) {
    const env = environmentWithoutSecrets();
    this.process = fork(program, { env, execArgv: [], stdio: ['ignore', 2, 'pipe', 'ipc'] });
    const { stderr } = this.process;
    if (stderr) createInterface(stderr).on('line', (line) => (this.logOfOrder ?? log)(line));
    this.closed = new Promise((resolve) => {
      this.process.on('close', () => resolve());
      this.process.on('error', (error) => {
        this.startFailure = error;
        resolve();
      });
    });
  }

  get isAlive(): boolean {
    const { connected, exitCode, signalCode } = this.process;
    return connected && exitCode === null && signalCode === null && !this.startFailure;
  }

  /** Runs one order. When this returns, the process has either ended or is ready for another order. */
  async run(order: Order, controls: Controls): Promise<AttemptOutcome> {
    const preempted = whyEnded(controls);
    if (preempted) return preempted;

    this.logOfOrder = AsyncResource.bind(controls.log);
    const stopHeeding = this.heed(controls);
    const { outcome, takesMore } = await this.reportsOn(order, controls).finally(stopHeeding);
    // A process that was told to stop is not reused, since the signal could reach its next order.
    if (!takesMore || whyEnded(controls)) await this.end();
    this.logOfOrder = undefined;
    if (this.startFailure) throw this.startFailure;

    const wasStopped =
      outcome?.kind === 'failed' || (controls.overdue.aborted && outcome?.kind !== 'succeeded');
    if (outcome && !wasStopped) return outcome;
    return (
      whyEnded(controls) ??
      outcome ?? {
        kind: 'failed',
        reason: describeDeath(this.process),
        retryable: true,
        hasDied: true,
        result: { code: 'worker-lost' },
      }
    );
  }

  /** Kills the process. Call it only while no order is running. */
  end(): Promise<void> {
    this.process.kill('SIGKILL');
    return this.closed;
  }

  /** Sends the order, and resolves with its outcome, or without one if the process dies. */
  private reportsOn(order: Order, { onProgress }: Controls): Promise<Ending> {
    const child = this.process;
    if (!this.isAlive) return Promise.resolve({});
    return new Promise((resolve) => {
      const finish = (ending: Ending): void => {
        child.off('message', onMessage).off('close', onDeath).off('error', onDeath);
        resolve(ending);
      };
      const onDeath = (): void => finish({});
      const onMessage = (message: unknown): void => {
        const { data: report, error } = workReportSchema.safeParse(message);
        if (!report) {
          const reason = `Its report is unreadable: ${error.message}`;
          finish({ outcome: { kind: 'failed', reason, retryable: false } });
        } else if ('progress' in report) onProgress?.(report.progress);
        else finish(report);
      };
      child.on('message', onMessage).on('close', onDeath).on('error', onDeath);
      // A send fails only when the process has died, and the `close` event reports that.
      child.send(order, () => undefined);
    });
  }

  /** Stops or kills the process when one of the controls aborts, until the returned function is called. */
  private heed({ stopping, cancelled, overdue, kill }: Controls): () => void {
    const deadlines: NodeJS.Timeout[] = [];
    const killNow = () => this.process.kill('SIGKILL');
    const stopWithin = (graceMs: number) => () => {
      this.process.kill('SIGUSR2');
      deadlines.push(setTimeout(killNow, graceMs));
    };
    const listeners = [
      [stopping, stopWithin(STOP_GRACE_MS)],
      [cancelled, stopWithin(CANCEL_GRACE_MS)],
      [overdue, stopWithin(CANCEL_GRACE_MS)],
      [kill, killNow],
    ] as const;
    for (const [signal, listener] of listeners) signal?.addEventListener('abort', listener);
    return () => {
      for (const [signal, listener] of listeners) signal?.removeEventListener('abort', listener);
      deadlines.forEach(clearTimeout);
    };
  }
}

export function environmentWithoutSecrets(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !SECRETS.includes(name)));
}

function whyEnded({ stopping, cancelled, overdue, kill }: Controls): AttemptOutcome | undefined {
  if (cancelled?.aborted) return { kind: 'cancelled', reason: `Cancelled by ${String(cancelled.reason)}.` };
  if (overdue.aborted) {
    return {
      kind: 'failed',
      reason: `It ran past its worker's time limit of ${String(overdue.reason)} s.`,
      retryable: false,
      result: { code: 'timeout' },
    };
  }
  if (stopping?.aborted)
    return { kind: 'interrupted', reason: 'Its worker was stopped. The job runs again on the next one.' };
  if (kill.aborted)
    return {
      kind: 'failed',
      reason: 'Its worker lost the lease.',
      retryable: true,
      result: { code: 'worker-lost' },
    };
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
