import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { log } from './log.ts';

const STOP_DEADLINE_MS = 20_000;
const CAUSE_TIMEOUT_MS = 250;

export interface Lifetime {
  /** Registers a function that closes a resource at shutdown. The resource opened last is closed first. */
  defer(close: () => Promise<unknown>): void;
  /** The signal that is stopping the service, if one is. */
  signal?: string;
  /** Stops the service, which then fails with this error. */
  fail(error: Error): void;
}

/**
 * Starts a service, and runs it until a signal or a failure. Either way, closes all that it opened. `workMs`
 * extends the deadline for that, by the time that running work gets to end.
 */
export async function runUntilStopped(
  start: (lifetime: Lifetime) => Promise<void>,
  workMs = 0,
): Promise<void> {
  // On a large machine, V8 would let the heap grow to four times its live objects before it collects garbage.
  setFlagsFromString('--heap-growing-percent=50');
  const closers: (() => Promise<unknown>)[] = [];
  let stop!: (failure?: Error) => void;
  const stopped = new Promise<Error | undefined>((resolve) => (stop = resolve));
  const lifetime: Lifetime = { defer: (close) => closers.push(close), fail: stop };
  const stopOn = (signal: string): void => {
    lifetime.signal ??= signal;
    stop();
  };
  // A second signal does not force an exit, because under npm one Ctrl-C arrives twice. The deadline does.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stopOn);
  const deadlineMs = STOP_DEADLINE_MS + workMs;
  void stopped.then((failure) => setTimeout(giveUp, deadlineMs, deadlineMs, failure).unref());

  try {
    await start(lifetime).catch(async (error: Error) => {
      // This error may only follow from a failure that is about to be reported, so let that one come first.
      await sleep(CAUSE_TIMEOUT_MS);
      stop(error);
    });
    const failure = await stopped;
    if (failure) throw failure;
    log.info('Stopping.');
  } finally {
    for (const close of closers.reverse()) {
      await close().catch((error: Error) => log.error(`While stopping: ${error.message}`));
    }
  }
}

function giveUp(deadlineMs: number, failure: Error | undefined): never {
  log.error(failure?.message ?? `Could not stop in order within ${deadlineMs / 1000} s.`);
  process.exit(1);
}
