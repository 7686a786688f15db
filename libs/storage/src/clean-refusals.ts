import { AsyncLocalStorage } from 'node:async_hooks';
import { LaketenderError, RefusedError } from '@laketender/common/errors';
import type { WritableStorage } from './storage.ts';
import { watchedStorage } from './watched-storage.ts';

/** A refusal was thrown after the work had already changed the table, so it is reported as a failure. */
export class StoppedError extends LaketenderError {}

/** The full names of files that the work has added or removed. */
interface Changes {
  added: Set<string>;
  firstRemoved: string | undefined;
}

const current = new AsyncLocalStorage<Changes>();

/**
 * Runs a command or a job so that a `RefusedError` always means that nothing was written. It tracks the
 * changes to each storage that the work opens. A plan that was written and then withdrawn is not a change.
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

/** Wraps the storage so that the enclosing `withCleanRefusals`, if there is one, tracks its changes. */
export function withChangesTracked(storage: WritableStorage): WritableStorage {
  const changes = current.getStore();
  if (!changes) return storage;
  return watchedStorage(
    storage,
    async ({ kind, path }, perform) => {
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
    },
    { allowsBatches: true },
  );
}
