import { AsyncLocalStorage } from 'node:async_hooks';
import { LaketenderError, RefusedError } from '../errors.ts';
import type { WritableStorage } from './storage.ts';
import { watchedStorage } from './watched-storage.ts';

/** Work met what it refuses only after it had changed the table, so it is a failure and no refusal. */
export class StoppedError extends LaketenderError {}

/** The files that differ from how the work found them, by their full names. */
interface Changes {
  added: Set<string>;
  firstRemoved: string | undefined;
}

const current = new AsyncLocalStorage<Changes>();

/**
 * Runs a command or a job so that a `RefusedError` always means that nothing was written. It follows the changes of
 * each storage that the work opens. A plan that was made and withdrawn again counts as none.
 */
export async function withCleanRefusals<T>(work: () => Promise<T>): Promise<T> {
  const changes: Changes = { added: new Set(), firstRemoved: undefined };
  try {
    return await current.run(changes, work);
  } catch (error) {
    const [changed = changes.firstRemoved] = changes.added;
    if (!(error instanceof RefusedError) || changed === undefined) throw error;
    throw new StoppedError(`${error.message} The run had already made changes, such as to ${changed}.`, {
      cause: error,
    });
  }
}

/** The storage, followed by the `withCleanRefusals` that is running, if one is. */
export function withChangesFollowed(storage: WritableStorage): WritableStorage {
  const changes = current.getStore();
  if (!changes) return storage;
  return watchedStorage(storage, async ({ kind, path }, perform) => {
    const name = storage.describe(path);
    if (kind === 'write' || kind === 'create') {
      const isWritten = await perform();
      if (isWritten) changes.added.add(name);
      return isWritten;
    }
    const isFirstRemoval =
      changes.firstRemoved === undefined && !changes.added.has(name) && (await storage.stat(path)) !== null;
    await perform();
    changes.added.delete(name);
    if (isFirstRemoval) changes.firstRemoved = name;
    return true;
  });
}
