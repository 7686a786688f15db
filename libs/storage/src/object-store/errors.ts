import { LaketenderError } from '@laketender/common/errors';
import { StorageError } from '../storage-error.ts';

/** Creates an error with the code that the same failure has on a local disk, which callers test for. */
export function codedError(code: string, message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code });
}

export function missingError(cause?: unknown): Error {
  return codedError('ENOENT', 'it does not exist', cause);
}

export function replacedError(cause?: unknown): Error {
  return codedError('ESTALE', 'it was replaced while we read it', cause);
}

export function fenceRemovedError(): Error {
  return codedError('ENOENT', 'its fence has been removed');
}

/** Runs requests, and reports a failure as a `StorageError` that names the action and the file. */
export async function namingFailures<T>(action: string, file: string, run: () => Promise<T>): Promise<T> {
  try {
    return await run();
  } catch (error) {
    throw error instanceof LaketenderError ? error : new StorageError(action, file, error);
  }
}

/** Returns what a `get` found, and throws if the object is missing. */
export function existing<T>(found: T | null): T {
  if (found === null) throw missingError();
  return found;
}
