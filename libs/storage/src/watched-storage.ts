import { LaketenderError } from '@laketender/common/errors';
import { joinPath, type FileWrite, type WritableStorage } from './storage.ts';

/** A change to a table's files. `create` leaves a file that exists as it is. */
interface StorageChange {
  kind: 'write' | 'create' | 'delete' | 'delete-folder';
  /** Relative to the table. */
  path: string;
  /** The table's fenced storage through which this change is made, if the change is fenced. */
  fenced: WritableStorage | undefined;
}

/**
 * Runs around each change. `perform` makes the change, and returns false for a `create` whose file exists.
 */
export type ChangeWatcher = (change: StorageChange, perform: () => Promise<boolean>) => Promise<boolean>;

/**
 * Matches locks, heartbeats, markers and Laketender's own folder. No reader of the table uses these files.
 */
const BOOKKEEPING = /(^|\/)\.hoodie\/(\.temp|\.heartbeat|\.laketender(-lock)?|\.locks|(\.aux\/)?lock)(\/|$)/;

/**
 * Wraps the storage so that its changes pass through the watcher, except changes to locks, heartbeats,
 * markers and Laketender's own folder. With `allowsBatches`, several writes can be made together. The
 * watcher then sees each of them afterwards, and none if the batch fails.
 */
export function watchedStorage(
  storage: WritableStorage,
  watcher: ChangeWatcher,
  { allowsBatches = false } = {},
): WritableStorage {
  return wrap(storage, { watcher, allowsBatches }, '', undefined);
}

export function isBookkeepingPath(path: string): boolean {
  return BOOKKEEPING.test(path);
}

function wrap(
  storage: WritableStorage,
  watching: { watcher: ChangeWatcher; allowsBatches: boolean },
  prefix: string,
  fenced: WritableStorage | undefined,
): WritableStorage {
  const watch = (
    kind: StorageChange['kind'],
    path: string,
    run: () => Promise<unknown>,
  ): Promise<boolean> => {
    const change = { kind, path: joinPath(prefix, path), fenced };
    const perform = async (): Promise<boolean> => (await run()) !== false;
    return isBookkeepingPath(change.path) ? perform() : watching.watcher(change, perform);
  };
  const together = watching.allowsBatches ? storage.writeInOrder?.bind(storage) : undefined;
  const writeInOrder = async (writes: FileWrite[], signal?: AbortSignal): Promise<number> => {
    const made = (await together?.(writes, signal)) ?? 0;
    for (const { path } of writes.slice(0, made)) await watch('write', path, () => Promise.resolve());
    return made;
  };
  const watched: { [Name in keyof WritableStorage]?: WritableStorage[Name] | undefined } = {
    writeInOrder: together && writeInOrder,
    deleteContents:
      storage.deleteContents &&
      (async (folder, isKept, others) => {
        const isWatched = [folder, ...others].some((path) => !isBookkeepingPath(joinPath(prefix, path)));
        if (isWatched) throw new LaketenderError(`${storage.describe(folder)} is not a folder of markers.`);
        await storage.deleteContents?.(folder, isKept, others);
      }),
    within: (folder) => wrap(storage.within(folder), watching, joinPath(prefix, folder), fenced),
    fencedBy(folder) {
      const inner = storage.fencedBy(folder);
      return wrap(inner, watching, prefix, prefix === '' ? inner : fenced);
    },
    create: (path, bytes) => watch('create', path, () => storage.create(path, bytes)),
    async write(path, bytes) {
      await watch('write', path, () => storage.write(path, bytes));
    },
    async moveIn(stagedFile, path, signal) {
      await watch('write', path, () => storage.moveIn(stagedFile, path, signal));
    },
    async delete(path, options) {
      await watch('delete', path, () => storage.delete(path, options));
    },
    async deleteFolder(folder) {
      await watch('delete-folder', folder, () => storage.deleteFolder(folder));
    },
  };
  // The wrapper is a proxy, so that it keeps the capabilities of its storage, such as `VersionedStorage`.
  return new Proxy(storage, {
    get(target, name: keyof WritableStorage) {
      const member: unknown = Object.hasOwn(watched, name) ? watched[name] : Reflect.get(target, name);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
}
