import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCodeOf, LaketenderError } from '@laketender/common/errors';
import { StorageError } from '@laketender/storage/storage-error';

export function printJson(value: unknown): Promise<void> {
  return print([`${JSON.stringify(value, null, 2)}\n`]);
}

/** Writes to standard output. It is not an error if the reader closes the output early, as `head` does. */
export async function print(pieces: Iterable<string> | AsyncIterable<string | Buffer>): Promise<void> {
  try {
    await pipeline(pieces, process.stdout, { end: false });
  } catch (error) {
    const code = errorCodeOf(error);
    if (code === 'EPIPE') return;
    throw code === undefined || error instanceof LaketenderError
      ? error
      : new StorageError('write', 'standard output', error);
  }
}

/** Waits for `ms`. Returns false if the signal cut the wait short. */
export function waitUnlessAborted(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false);
}

/**
 * Returns a signal that aborts at the first Ctrl-C or SIGTERM, so that the command can clean
 * up. A second one ends the process.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.once(name, () => controller.abort(new LaketenderError(`Stopped by ${name}.`)));
  }
  return controller.signal;
}
