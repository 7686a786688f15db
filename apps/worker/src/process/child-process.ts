import { AsyncResource } from 'node:async_hooks';
import { fork, type ChildProcess as NodeProcess } from 'node:child_process';
import { on } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { getPriority, setPriority } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import {
  fromProcessSchema,
  parsePayload,
  type Payload,
  type ProcessKind,
  type ToProcess,
} from '@laketender/contracts/process-protocol';
import { StorageGrants } from './storage-grants.ts';

const SECRETS = [
  'DATABASE_URL',
  'REDIS_URL',
  'LAKETENDER_REDIS_SENTINEL_PASSWORD',
  'LAKETENDER_ADMIN_TOKEN',
  'LAKETENDER_OIDC_CLIENT_SECRET',
];

/** These can keep every core busy for hours, and must not delay the worker's observations and leases. */
const YIELDING_KINDS: ProcessKind[] = ['job', 'batch', 'full-check'];
const YIELDING_PRIORITY = 5;

export interface ProcessOptions {
  /** The built form of `task-process.ts`. */
  program: string;
  /** The kind of order that the process prepares for. */
  kind: ProcessKind;
  /** If given, the process gets a `TMPDIR` of its own in this folder, which is deleted when the process ends. */
  scratchFolder?: string | undefined;
  /** Takes each line of the process's standard error between orders. */
  log: (line: string) => void;
}

export interface OrderControls<Kind extends ProcessKind> {
  /** When one of these signals aborts, the process is asked to stop, and is killed after `graceMs`. */
  stops: { signal: AbortSignal | undefined; graceMs: number }[];
  /** If it throws, the process is killed. */
  answer?: ((request: Payload<Kind, 'request'>) => Promise<Payload<Kind, 'answer'>>) | undefined;
  onProgress?: ((text: string) => void) | undefined;
  /** Takes each line of the process's standard error. */
  log: (line: string) => void;
}

/** An order ends with its result, or with the death of its process. */
export type OrderEnding<Kind extends ProcessKind> = { result: Payload<Kind, 'result'> } | { death: string };

/** A child process that runs one order at a time, so that the work can be killed and its memory freed. */
export class ChildProcess {
  /** Whether the last order left the process with too much memory to keep it idle for long. */
  isLarge = false;
  private readonly process: NodeProcess;
  private readonly gone: Promise<void>;
  private logOfOrder: ProcessOptions['log'] | undefined;

  constructor({ program, kind, scratchFolder, log }: ProcessOptions) {
    const ownFolder = scratchFolder && mkdtempSync(join(scratchFolder, 'process-'));
    const inherited = Object.entries(process.env).filter(([name]) => !SECRETS.includes(name));
    const env = { ...Object.fromEntries(inherited), ...(ownFolder && { TMPDIR: ownFolder }) };
    this.process = fork(program, [kind], { env, execArgv: [], stdio: ['ignore', 2, 'pipe', 'ipc'] });
    if (YIELDING_KINDS.includes(kind)) lowerPriority(this.process);
    const { stderr } = this.process;
    if (stderr) createInterface(stderr).on('line', (line) => (this.logOfOrder ?? log)(line));
    this.gone = new Promise((resolve) => this.process.on('close', resolve).on('error', resolve)).then(
      async () => {
        if (ownFolder) await rm(ownFolder, { recursive: true, force: true });
      },
    );
  }

  get isAlive(): boolean {
    const { connected, killed, exitCode, signalCode } = this.process;
    return connected && !killed && exitCode === null && signalCode === null;
  }

  /** Runs one order. When this returns or throws, the process has either ended or is ready for another order. */
  async run<Kind extends ProcessKind>(
    kind: Kind,
    order: Payload<Kind, 'order'>,
    controls: OrderControls<Kind>,
  ): Promise<OrderEnding<Kind>> {
    this.logOfOrder = AsyncResource.bind(controls.log);
    const stopHeeding = this.heed(controls.stops);
    let isReusable = false;
    try {
      const messages = on(this.process, 'message', { close: ['close'] });
      const grants = new StorageGrants(kind, order);
      this.send({ type: 'order', kind, payload: order, storages: await grants.current() });
      for await (const [received] of messages) {
        const message = fromProcessSchema.parse(received);
        if (message.type === 'progress') controls.onProgress?.(message.text);
        else if (message.type === 'request') {
          const answer = await controls.answer?.(parsePayload(kind, 'request', message.payload));
          if (answer) grants.addNamedIn(answer);
          this.send({ type: 'answer', payload: answer, storages: await grants.current() });
        } else {
          const result = parsePayload(kind, 'result', message.payload);
          isReusable = message.isReusable;
          this.isLarge = message.isLarge ?? false;
          return { result };
        }
      }
      return { death: describeDeath(this.process) };
    } finally {
      stopHeeding();
      // A process that was sent a signal is not reused, since the signal could reach its next order.
      if (!isReusable || this.process.killed) await this.end();
      this.logOfOrder = undefined;
    }
  }

  /** Kills the process. */
  end(): Promise<void> {
    this.process.kill('SIGKILL');
    return this.gone;
  }

  /** A send fails only when the process has died, and the `close` event reports that. */
  private send(message: ToProcess): void {
    if (this.process.connected) this.process.send(message, () => undefined);
  }

  /** Stops or kills the process when one of the signals aborts, until the returned function is called. */
  private heed(stops: OrderControls<ProcessKind>['stops']): () => void {
    const heeding = new AbortController();
    const deadlines: NodeJS.Timeout[] = [];
    for (const { signal, graceMs } of stops) {
      const stop = (): void => {
        this.process.kill(graceMs === 0 ? 'SIGKILL' : 'SIGUSR2');
        deadlines.push(setTimeout(() => this.process.kill('SIGKILL'), graceMs));
      };
      if (signal?.aborted) stop();
      signal?.addEventListener('abort', stop, { signal: heeding.signal });
    }
    return () => {
      heeding.abort();
      deadlines.forEach(clearTimeout);
    };
  }
}

function describeDeath({ signalCode, exitCode }: NodeProcess): string {
  if (signalCode === null) return `Its process ended with status ${exitCode}. The worker's log says why.`;
  const hint = signalCode === 'SIGKILL' ? ', as happens when memory runs out' : '';
  return `Its process was killed by ${signalCode}${hint}.`;
}

function lowerPriority({ pid }: NodeProcess): void {
  if (pid !== undefined) setPriority(pid, Math.max(getPriority(), YIELDING_PRIORITY));
}
