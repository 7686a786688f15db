import { rm } from 'node:fs/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { openLocalFile } from '../local/local-file.ts';
import { openScratchStaging } from '../local/scratch.ts';
import {
  assertInside,
  fileNameOf,
  joinPath,
  type FileWrite,
  type ReadableFile,
  type Staging,
  type StorageEntry,
} from '../storage.ts';
import type { ExpectedVersion, VersionedBytes, VersionedStorage } from '../versioned-storage.ts';
import { DELETE_CONCURRENCY } from './announced-fence.ts';
import { existing, namingFailures } from './errors.ts';
import { folderKey, inDeletionOrder, joinKey, parentOf } from './keys.ts';
import { ObjectFile } from './object-file.ts';
import { sourceOf, type ObjectFence, type ObjectStore, type ObjectWrite } from './object-store.ts';
import { readCacheOf, type ReadCache } from './read-cache.ts';

const NOTHING = sourceOf(Buffer.alloc(0));
/**
 * Matches listed names that are not files: a folder's own marker, EMR's folder marker, and names that no path
 * can reach.
 */
const NOT_A_NAME = /^\.{0,2}$|_\$folder\$$/;

/**
 * A table in any object store. As in Hadoop's s3a, a folder exists while a key lies below it, or its marker
 * `FOLDER/` does. A fence is such a marker.
 */
export class ObjectStorage implements VersionedStorage {
  readonly location: string;
  readonly isRemote = true;
  readonly comparesVersions: boolean;
  private readonly cache: ReadCache;
  private readonly store: ObjectStore;
  private readonly prefix: string;
  /** The table's prefix with its slash, which stays the same in a storage that `within` returns. */
  private readonly root: string;
  private readonly fence: ObjectFence | undefined;

  constructor(store: ObjectStore, prefix: string, root = folderKey(prefix), fence?: ObjectFence) {
    this.store = store;
    this.cache = readCacheOf(store);
    this.prefix = prefix;
    this.root = root;
    this.fence = fence;
    this.comparesVersions = store.comparesVersions;
    this.location = this.describe('');
  }

  describe(path: string): string {
    return joinPath(this.store.url, joinKey(this.prefix, path));
  }

  now(): number {
    return this.store.now();
  }

  within(folder: string): ObjectStorage {
    return new ObjectStorage(this.store, this.keyOf(folder), this.root, this.fence);
  }

  fencedBy(folder: string): ObjectStorage {
    const fence = this.store.fence(this.root, folderKey(this.keyOf(folder)));
    return new ObjectStorage(this.store, this.prefix, this.root, fence);
  }

  async localPath(path: string, spare: string, signal?: AbortSignal): Promise<string> {
    await (await this.openObject(path)).download(spare, signal);
    return spare;
  }

  async listNames(folder: string): Promise<string[]> {
    return (await this.list(folder)).map(({ name }) => name);
  }

  list(folder: string): Promise<StorageEntry[]> {
    return this.attempt('list', folder, async (key) => {
      const prefix = folderKey(key);
      const listed = await this.store.list(prefix);
      this.cache.checkAgainst(prefix, listed);
      const entries = listed.map(({ key, size, modifiedMs }) => {
        const name = key.slice(prefix.length).replace(/\/$/, '');
        return { name, isFolder: key.endsWith('/'), size, modifiedMs };
      });
      return entries.filter(({ name }) => !NOT_A_NAME.test(name));
    });
  }

  stat(path: string): Promise<StorageEntry | null> {
    return this.attempt('look at', path, async (key) => {
      const name = fileNameOf(key);
      const file = key === '' ? null : await this.store.head(key);
      if (file) return { name, isFolder: false, size: file.size, modifiedMs: file.modifiedMs };
      return (await this.firstKeysIn(key)).length > 0
        ? { name, isFolder: true, size: 0, modifiedMs: 0 }
        : null;
    });
  }

  read(path: string): Promise<Buffer> {
    return this.attempt('read', path, async (key) => existing(await this.cache.get(key)).bytes);
  }

  readVersioned(path: string): Promise<VersionedBytes | null> {
    return this.attempt('read', path, (key) => this.store.get(key));
  }

  open(path: string): Promise<ReadableFile> {
    return this.openObject(path);
  }

  keepsDeletedFiles(): Promise<boolean> {
    return this.attempt(
      'look at',
      '',
      async (key) => (await this.store.keepsOldVersions?.(folderKey(key))) ?? false,
    );
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    await this.replace(path, bytes, undefined);
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.replace(path, bytes, null);
  }

  replace(path: string, bytes: Uint8Array, expected: ExpectedVersion): Promise<boolean> {
    return this.attempt('write', path, (key) =>
      this.put({ key, source: sourceOf(bytes), options: { expected } }),
    );
  }

  async swap(
    path: string,
    bytes: Uint8Array,
    expected: ExpectedVersion,
  ): ReturnType<VersionedStorage['swap']> {
    const swap = this.fence ? undefined : this.store.swap?.bind(this.store);
    if (!swap) return (await this.replace(path, bytes, expected)) ? {} : null;
    return this.attempt('write', path, (key) => this.cache.changing([key], () => swap(key, bytes, expected)));
  }

  openStaging(): Promise<Staging> {
    return openScratchStaging();
  }

  async moveIn(stagedFile: string, path: string, signal?: AbortSignal): Promise<void> {
    await this.writeInOrder([{ path, stagedFile }], signal);
  }

  async writeInOrder(writes: FileWrite[], signal?: AbortSignal): Promise<number> {
    const files: ReadableFile[] = [];
    const prepare = async (write: FileWrite): Promise<ObjectWrite> => {
      const key = this.keyOf(write.path);
      if ('bytes' in write)
        return { key, source: sourceOf(write.bytes), options: { expected: write.isNew ? null : undefined } };
      files.push(await openLocalFile(write.stagedFile));
      return { key, source: files.at(-1)!, options: { signal } };
    };
    try {
      return await this.attempt('write', writes.at(-1)?.path ?? '', async () => {
        const prepared: ObjectWrite[] = [];
        for (const write of writes) prepared.push(await prepare(write));
        const made = await this.putInOrder(prepared);
        for (const write of writes.slice(0, made)) if ('stagedFile' in write) await rm(write.stagedFile);
        return made;
      });
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    } finally {
      for (const file of files) await file.close();
    }
  }

  delete(path: string): Promise<void> {
    return this.attempt('delete', path, (key) => this.remove([key]));
  }

  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('delete', path, async (key) => {
      const found = await this.store.get(key);
      if (found?.bytes.equals(bytes))
        await this.cache.changing([key], () => this.store.delete(key, this.conditionOn(found)));
    });
  }

  async touch(path: string, at?: Date): Promise<void> {
    if (at) return;
    await this.attempt('write', path, async (key) => {
      const found = await this.store.get(key);
      if (found) await this.store.put(key, sourceOf(found.bytes), { expected: this.conditionOn(found) });
    });
  }

  makeFolder(folder: string): Promise<void> {
    return this.attempt('create', folder, async (key) => {
      await this.store.put(folderKey(key), NOTHING);
      // An earlier fence may have been removed by Hudi, or by a process that died before it stopped the
      // fenced changes.
      await this.store.stopFencedOutChanges(this.root);
    });
  }

  renameFence(folder: string, name: string): Promise<void> {
    return this.attempt('delete', folder, async (key) => {
      if (await this.store.head(folderKey(key))) {
        await this.store.put(folderKey(joinKey(parentOf(key), name)), NOTHING);
        await this.store.delete(folderKey(key));
      }
      await this.store.stopFencedOutChanges(this.root);
    });
  }

  deleteFolder(folder: string): Promise<void> {
    return this.attempt('delete', folder, async (key) => {
      const keys = (await this.store.list(folderKey(key), { isDeep: true })).map((object) => object.key);
      await this.remove(keys);
      await this.store.stopFencedOutChanges(this.root);
      if (keys.length > 0) await this.keepParentOf(key);
    });
  }

  deleteContents(folder: string, isKept: (name: string) => boolean, others: string[]): Promise<void> {
    return this.attempt('delete', folder, async (key) => {
      const prefix = folderKey(key);
      const keys = (await this.store.list(prefix, { isDeep: true }))
        .map((object) => object.key)
        .filter((each) => each !== prefix && !isKept(each.slice(prefix.length).split('/')[0]!));
      if (keys.length + others.length === 0) return;
      await this.remove([...keys, ...others.map((path) => this.keyOf(path))]);
      if (keys.some((each) => each.endsWith('/'))) await this.store.stopFencedOutChanges(this.root);
    });
  }

  deleteFolderIfEmpty(folder: string): Promise<void> {
    return this.attempt('delete', folder, async (key) => {
      const keys = await this.firstKeysIn(key);
      if (keys.length !== 1 || keys[0] !== folderKey(key)) return;
      await this.store.delete(folderKey(key));
      await this.keepParentOf(key);
    });
  }

  private put({ key, source, options }: ObjectWrite): Promise<boolean> {
    return this.cache.changing([key], () => (this.fence ?? this.store).put(key, source, options));
  }

  private async putInOrder(writes: ObjectWrite[]): Promise<number> {
    const together = this.fence?.putInOrder?.bind(this.fence);
    if (together)
      return this.cache.changing(
        writes.map(({ key }) => key),
        () => together(writes),
      );
    for (const [position, write] of writes.entries()) {
      const name = joinPath(this.store.url, write.key);
      if (!(await namingFailures('write', name, () => this.put(write)))) return position;
    }
    return writes.length;
  }

  private remove(keys: string[]): Promise<void> {
    return this.cache.changing(keys, async () => {
      if (this.fence) return this.fence.delete(keys);
      for (const wave of inDeletionOrder(keys))
        await mapConcurrent(DELETE_CONCURRENCY, wave, (key) => this.store.delete(key));
    });
  }

  private conditionOn({ version }: VersionedBytes): string | undefined {
    return this.comparesVersions ? version : undefined;
  }

  /**
   * Writes a marker for the parent folder if it is now empty. Hudi fails to list a folder that has vanished
   * with its last key, such as the root folder of the markers.
   */
  private async keepParentOf(key: string): Promise<void> {
    const parent = parentOf(key);
    if (parent.length < this.root.length || (await this.firstKeysIn(parent)).length > 0) return;
    await this.store.put(folderKey(parent), NOTHING);
  }

  private async firstKeysIn(key: string): Promise<string[]> {
    return (await this.store.list(folderKey(key), { limit: 2 })).map((object) => object.key);
  }

  private openObject(path: string): Promise<ObjectFile> {
    return this.attempt('read', path, (key) => ObjectFile.open(this.cache, key, this.describe(path)));
  }

  private keyOf(path: string): string {
    assertInside(this.location, path);
    return joinKey(this.prefix, path);
  }

  private attempt<T>(action: string, path: string, run: (key: string) => Promise<T>): Promise<T> {
    return namingFailures(action, this.describe(path), () => run(this.keyOf(path)));
  }
}
