import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { errorCodeOf, LaketenderError, messageOf } from '@laketender/common/errors';
import type { Timing } from '@laketender/locks/timing';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import type { Submission } from './submission.ts';

export interface DriverOptions {
  /** The JVM's time zone. */
  zone: string;
  timing: Timing;
  redact: (text: string) => string;
  onProgress: (message: string) => void;
  signal: AbortSignal | undefined;
}

/** A method of `HudiServices` in driver/hudi_services.py. */
export interface Step {
  step: string;
  arguments: Record<string, unknown>;
}

/** Spark or Hudi failed. */
export class SparkError extends LaketenderError {}

const END_GRACE_MS = 30_000;
/**
 * The driver's gate (driver/gate.py) is a lock that only the JVM thread which took it can release, so
 * PySpark's threads are pinned.
 */
const PYSPARK = { PYSPARK_PIN_THREAD: 'true', PYTHONDONTWRITEBYTECODE: '1' };
const OURS_ALONE = /^(LAKETENDER_|DATABASE_URL$|REDIS_URL$)/;

/**
 * A running spark-submit, in a process group of its own. The driver kills that group once its socket to this
 * process closes or falls silent.
 */
export class Driver {
  private readonly child: ChildProcess;
  private readonly folder: string;
  private readonly options: DriverOptions;
  private readonly exited: Promise<string>;
  private connection: { socket: Socket; answers: AsyncIterator<string, undefined> } | undefined;
  private lastError = '';
  private ending: Promise<void> | undefined;

  private constructor(child: ChildProcess, folder: string, options: DriverOptions) {
    this.child = child;
    this.folder = folder;
    this.options = options;
    for (const input of [child.stdout, child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => this.log(line));
    }
    // Child processes that outlive spark-submit would keep its output open.
    child.once('exit', () => this.killGroup());
    this.exited = new Promise((resolve) => {
      child.once('error', (error) => resolve(messageOf(error)));
      child.once('close', (status, signal) => resolve(signal ?? `status ${status}`));
    });
  }

  static async start(submission: Submission, options: DriverOptions): Promise<Driver> {
    options.signal?.throwIfAborted();
    const folder = await makeScratchFolder();
    // A socket's path must be short.
    const socketFolder = await mkdtemp(join(tmpdir(), 'lt-'));
    const address = join(socketFolder, 's');
    const server = createServer().listen(address);
    try {
      await once(server, 'listening');
      const inherited = Object.entries(process.env).filter(([name]) => !OURS_ALONE.test(name));
      const child = spawn(submission.program, [...submission.arguments, address], {
        detached: true,
        stdio: ['ignore', 'pipe', 'pipe'],
        // A killed Spark leaves its default local folders behind, whereas this scratch folder is cleaned up.
        env: {
          SPARK_LOCAL_DIRS: folder,
          ...Object.fromEntries(inherited),
          ...submission.variables,
          ...PYSPARK,
        },
      });
      const driver = new Driver(child, folder, options);
      await driver.connect(server, submission.secretConf);
      return driver;
    } finally {
      server.close();
      await rm(socketFolder, { recursive: true, force: true });
    }
  }

  /**
   * Runs a step in the driver. If the step fails or is cancelled, Spark has ended by the time that this
   * throws. `task` names the work in the error message.
   */
  run<T = null>(task: string, step: Step, signal = this.options.signal): Promise<T> {
    return this.orEnd(signal, async () => {
      this.send(step);
      const line = (await this.connection?.answers.next())?.value;
      if (line === undefined) throw await this.earlyExit();
      const { result, error } = JSON.parse(line) as { result: T; error?: string };
      if (error === undefined) return result;
      throw new SparkError(`Hudi failed to ${task}: ${this.options.redact(causeOf(error))}`);
    });
  }

  /** Shuts an idle Spark down gracefully. */
  stop(): Promise<void> {
    return this.end(() => this.send({ step: 'stop' }));
  }

  kill(): Promise<void> {
    return this.end(() => this.killGroup());
  }

  private async connect(server: Server, conf: Record<string, string>): Promise<void> {
    await this.orEnd(this.options.signal, async () => {
      const [socket] = (await once(server, 'connection')) as [Socket];
      // A socket error ends the stream of answers, and `run` then reports it with spark-submit's exit status.
      socket.on('error', () => socket.destroy());
      const lines = createInterface({ input: socket }).on('error', () => lines.close());
      this.connection = { socket, answers: lines[Symbol.asyncIterator]() };
      const { zone, timing } = this.options;
      // If this process freezes, Spark must end before another process concludes that the attempt is dead.
      this.send({ conf, zone, group: this.child.pid, silenceMs: timing.ownExpiryMs - 2 * timing.beatMs });
      const beat = setInterval(() => this.send({ step: 'beat' }), timing.beatMs).unref();
      socket.once('close', () => clearInterval(beat));
    });
  }

  private async orEnd<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    let onAbort = (): void => {};
    const cancelled = new Promise<never>((_, reject) => (onAbort = () => reject(signal?.reason as Error)));
    signal?.addEventListener('abort', onAbort);
    try {
      signal?.throwIfAborted();
      return await Promise.race([work(), cancelled, this.earlyExit().then((error) => Promise.reject(error))]);
    } catch (error) {
      await this.kill();
      throw error;
    } finally {
      signal?.removeEventListener('abort', onAbort);
    }
  }

  private end(ask: () => void): Promise<void> {
    return (this.ending ??= (async () => {
      ask();
      const timer = setTimeout(() => this.killGroup(), END_GRACE_MS);
      await this.exited;
      clearTimeout(timer);
      this.connection?.socket.destroy();
      await rm(this.folder, { recursive: true, force: true });
    })());
  }

  private send(message: object): void {
    this.connection?.socket.write(`${JSON.stringify(message)}\n`);
  }

  private log(line: string): void {
    if (line.trim() === '') return;
    const text = this.options.redact(line);
    if (/^\S.*(Error|Exception)\b|^JAVA_HOME/.test(text))
      this.lastError = ` Its last error: ${text.slice(0, 500)}`;
    this.options.onProgress(`spark: ${text}`);
  }

  private async earlyExit(): Promise<SparkError> {
    return new SparkError(
      `spark-submit ended before its work was done (${await this.exited}).${this.lastError}`,
    );
  }

  private killGroup(): void {
    try {
      if (this.child.pid !== undefined) process.kill(-this.child.pid, 'SIGKILL');
    } catch (error) {
      // macOS answers EPERM for a group of zombies.
      if (!['ESRCH', 'EPERM'].includes(errorCodeOf(error) ?? '')) throw error;
    }
  }
}

/** Returns the innermost cause in a Java stack trace. The whole trace is in the log. */
function causeOf(trace: string): string {
  const causes = [...trace.matchAll(/^(?:Caused by)?: (.+)$/gm)];
  return (causes.at(-1)?.[1] ?? trace.trim().split('\n')[0] ?? '').slice(0, 500);
}
