import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../bin/laketender.js', import.meta.url));
const SETTINGS =
  /^(LAKETENDER_|SPARK_HOME$|HUDI_SPARK_BUNDLE$|DATABASE_URL$|REDIS_URL$|npm_config_local_prefix$|NODE_ENV$)/;

/** Waits until `check` stops throwing. The limit only keeps a broken test from hanging. */
export async function eventually<T>(check: () => T | Promise<T>, timeout = 200_000): Promise<T> {
  const start = performance.now();
  for (;;) {
    const began = performance.now();
    try {
      return await check();
    } catch (error) {
      if (began - start > timeout) throw error;
    }
    // Neither a costly check nor a long wait may starve what it waits for.
    await sleep(Math.min(2000, Math.max(100, (began - start) / 5, 4 * (performance.now() - began))));
  }
}

/** The environment under which the command sends itself `signal` just before it completes an instant. */
export function signalAtCommit(signal: NodeJS.Signals): NodeJS.ProcessEnv {
  const hook = new URL('../proof/signal-at-commit.js', import.meta.url);
  return { NODE_OPTIONS: `--import ${hook.href}`, SIGNAL_AT_COMMIT: signal };
}

/** A running program, in a process group of its own as in a terminal. */
export class Program {
  output = '';
  readonly pid: number;
  /** The exit status, or the signal that ended it. */
  readonly ended: Promise<number | string>;
  private readonly child: ChildProcess;

  constructor(command: string, args: string[], { env, ...options }: SpawnOptions = {}) {
    const inherited = Object.entries(process.env).filter(([name]) => !SETTINGS.test(name));
    this.child = spawn(command, args, {
      ...options,
      env: { ...Object.fromEntries(inherited), ...env },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.pid = this.child.pid ?? NaN;
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
    // Children inherit the pipes, so they close only when no child is left either.
    this.ended = once(this.child, 'close').then(([status, signal]) => status ?? signal);
  }

  /** The built command. */
  static laketender(args: string[], env: NodeJS.ProcessEnv = {}): Program {
    // Node parses these certificates at each start, for longer than the rest of that start takes.
    return new Program(process.execPath, [BIN, ...args], { env: { NODE_EXTRA_CA_CERTS: undefined, ...env } });
  }

  async prints(pattern: RegExp, timeout?: number): Promise<RegExpExecArray> {
    let over = false;
    void this.ended.finally(() => (over = true));
    await eventually(() => {
      if (!over && !pattern.test(this.output)) throw new Error(`No ${pattern} in:\n${this.output}`);
    }, timeout);
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`It ended without printing ${pattern}:\n${this.output}`);
    return match;
  }

  signal(signal: NodeJS.Signals): Promise<number | string> {
    this.child.kill(signal);
    return this.ended;
  }

  /** Signals the whole group, as a terminal does on Ctrl-C. */
  signalGroup(signal: NodeJS.Signals): Promise<number | string> {
    try {
      process.kill(-this.pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
    return this.ended;
  }

  /** Leaves nothing running, whatever state a test left it in. */
  async dispose(): Promise<void> {
    const over = await Promise.race([
      this.ended.then(() => true),
      new Promise((go) => setImmediate(go, false)),
    ]);
    if (!over) await this.signalGroup('SIGKILL');
  }
}
