import { rm } from 'node:fs/promises';
import { posix } from 'node:path';
import { errorCodeOf } from '@laketender/common/errors';
import { draftName } from '../draft.ts';
import { openLocalFile } from '../local/local-file.ts';
import { openScratchStaging } from '../local/scratch.ts';
import { existing, fenceRemovedError, namingFailures } from '../object-store/errors.ts';
import { ObjectFile } from '../object-store/object-file.ts';
import { sourceOf, type GetOptions, type Source } from '../object-store/object-store.ts';
import {
  assertInside,
  type ReadableFile,
  type Staging,
  type StorageEntry,
  type WritableStorage,
} from '../storage.ts';
import type { VersionedBytes } from '../versioned-storage.ts';
import { unless, type Cluster, type FileStatus } from './cluster.ts';
import { Ownership } from './ownership.ts';

/**
 * A table on HDFS. As on a disk, a fence is a folder: a write is renamed out of it, and a delete is renamed into it,
 * so that both fail in the name node once the folder is gone.
 */
export class HdfsStorage implements WritableStorage {
  readonly location: string;
  readonly isRemote = true;

  /** `root` and `fence` are absolute paths in the cluster. */
  constructor(
    private readonly cluster: Cluster,
    private readonly root: string,
    private readonly fence?: string,
    private readonly ownership = new Ownership(cluster, root),
  ) {
    this.location = this.describe('');
  }

  describe(path: string): string {
    return this.cluster.url + posix.join(this.root, path).replace(/\/$/, '');
  }

  now(): number {
    return this.cluster.now();
  }

  within(folder: string): HdfsStorage {
    return new HdfsStorage(this.cluster, this.resolve(folder), this.fence, this.ownership);
  }

  fencedBy(folder: string): HdfsStorage {
    return new HdfsStorage(this.cluster, this.root, this.resolve(folder), this.ownership);
  }

  list(folder: string): Promise<StorageEntry[]> {
    return this.attempt('list', folder, async (target) => {
      const found = (await unless('ENOENT', this.cluster.list(target))) ?? [];
      return found.map((status) => entryOf(status.pathSuffix, status));
    });
  }

  async listNames(folder: string): Promise<string[]> {
    return (await this.list(folder)).map(({ name }) => name);
  }

  stat(path: string): Promise<StorageEntry | null> {
    return this.attempt('look at', path, async (target) => {
      const status = await this.cluster.status(target);
      return status && entryOf(posix.basename(target), status);
    });
  }

  read(path: string): Promise<Buffer> {
    return this.attempt('read', path, (target) => this.cluster.read(target));
  }

  open(path: string): Promise<ReadableFile> {
    return this.openFile(path);
  }

  async localPath(path: string, spare: string, signal?: AbortSignal): Promise<string> {
    await (await this.openFile(path)).download(spare, signal);
    return spare;
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    await this.attempt('write', path, (target) => this.publish(target, sourceOf(bytes), true));
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.attempt('write', path, (target) => this.publish(target, sourceOf(bytes), false));
  }

  openStaging(): Promise<Staging> {
    return openScratchStaging();
  }

  async moveIn(stagedFile: string, path: string, signal?: AbortSignal): Promise<void> {
    try {
      await this.attempt('write', path, async (target) => {
        const file = await openLocalFile(stagedFile);
        await this.publish(target, file, true, signal).finally(() => file.close());
        await rm(stagedFile);
      });
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    }
  }

  delete(path: string): Promise<void> {
    return this.attempt('delete', path, (target) => this.remove(target, false));
  }

  deleteFolder(folder: string): Promise<void> {
    return this.attempt('delete', folder, (target) => this.remove(target, true));
  }

  deleteFolderIfEmpty(folder: string): Promise<void> {
    return this.attempt('delete', folder, async (target) => {
      if ((await this.cluster.status(target))?.type === 'DIRECTORY')
        await unless('ENOTEMPTY', this.cluster.delete(target, false));
    });
  }

  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('delete', path, async (target) => {
      const status = await this.cluster.status(target);
      if (!status) return;
      // A path by the inode's number cannot reach a file that has taken this one's name since.
      const inode = `/.reserved/.inodes/${status.fileId}`;
      const content = await unless('ENOENT', this.cluster.read(target));
      if (content?.equals(bytes)) await this.cluster.delete(inode, false);
    });
  }

  touch(path: string, at = new Date(this.now())): Promise<void> {
    const parameters = { modificationtime: String(at.getTime()) };
    return this.attempt('write', path, (target) =>
      unless('ENOENT', this.cluster.change('SETTIMES', target, parameters)),
    );
  }

  makeFolder(folder: string): Promise<void> {
    return this.attempt('create', folder, (target) => this.ownership.makeFolder(target));
  }

  renameFence(folder: string, name: string): Promise<void> {
    return this.attempt('delete', folder, (fence) =>
      unless('ENOENT', this.cluster.rename(fence, posix.join(posix.dirname(fence), name), true)),
    );
  }

  /** Uploads a draft, in the fence or beside the target, and renames it. Returns false if the target was in the way. */
  private async publish(
    target: string,
    source: Source,
    overwrite: boolean,
    signal?: AbortSignal,
  ): Promise<boolean> {
    const draft = posix.join(this.fence ?? posix.dirname(target), draftName());
    let isPublished = false;
    try {
      await this.requireFence();
      await this.ownership.makeFolder(posix.dirname(target));
      await this.cluster.upload(draft, source, await this.ownership.fileMode(), signal);
      const uploaded = existing(await this.cluster.status(draft));
      if (uploaded.length !== source.size)
        throw new Error(`HDFS stored ${uploaded.length} of its ${source.size} bytes`);
      await this.ownership.handOver(draft, uploaded);
      signal?.throwIfAborted();
      return (isPublished = await this.rename(draft, uploaded, target, overwrite));
    } catch (error) {
      // A data node words the loss of its file in many ways.
      if (errorCodeOf(error) === 'EREMOTE') await this.requireFence();
      throw error;
    } finally {
      // If this fails too, the first failure is the one to report. The draft goes with its fence.
      if (!isPublished) await Promise.allSettled([this.cluster.delete(draft, false)]);
    }
  }

  private async rename(
    draft: string,
    { fileId }: FileStatus,
    target: string,
    overwrite: boolean,
  ): Promise<boolean> {
    try {
      await this.cluster.rename(draft, target, overwrite);
      return true;
    } catch (error) {
      if (errorCodeOf(error) === 'EEXIST' && !overwrite) return false;
      // A rename whose answer was lost is sent again, and then misses the draft that it has moved.
      if (errorCodeOf(error) === 'ENOENT' && (await this.cluster.status(target))?.fileId === fileId)
        return true;
      throw error;
    }
  }

  private async remove(target: string, isRecursive: boolean): Promise<void> {
    if (this.fence === undefined) return void (await this.cluster.delete(target, isRecursive));
    const draft = posix.join(this.fence, draftName());
    // Either the target or the fence is missing, and only the latter is an error.
    await this.cluster.rename(target, draft, false).catch(async (error: unknown) => {
      if (errorCodeOf(error) !== 'ENOENT') throw error;
      await this.requireFence();
    });
    await this.cluster.delete(draft, true);
  }

  private async requireFence(): Promise<void> {
    if (this.fence !== undefined && !(await this.cluster.status(this.fence))) throw fenceRemovedError();
  }

  /** The file keeps the length that it has now, even while a writer appends to it. */
  private openFile(path: string): Promise<ObjectFile> {
    return this.attempt('read', path, async (target) => {
      const {
        length: size,
        fileId,
        modificationTime: modifiedMs,
      } = existing(await this.cluster.status(target));
      const get = async (_: string, { range = { last: size } }: GetOptions = {}): Promise<VersionedBytes> => {
        const offset = 'last' in range ? Math.max(0, size - range.last) : range.offset;
        const length = Math.min('last' in range ? range.last : range.length, size - offset);
        const bytes = length > 0 ? await this.cluster.read(target, { offset, length }) : Buffer.alloc(0);
        if (bytes.length !== length)
          throw new Error(`HDFS gave ${bytes.length} bytes for a range of ${length}`);
        return { bytes, size, version: String(fileId), modifiedMs };
      };
      return ObjectFile.open({ get }, target, this.describe(path));
    });
  }

  private resolve(path: string): string {
    assertInside(this.location, path);
    return posix.resolve(this.root, path);
  }

  private attempt<T>(action: string, path: string, run: (target: string) => Promise<T>): Promise<T> {
    return namingFailures(action, this.describe(path), () => run(this.resolve(path)));
  }
}

function entryOf(name: string, { type, length, modificationTime }: FileStatus): StorageEntry {
  return { name, isFolder: type === 'DIRECTORY', size: length, modifiedMs: modificationTime };
}
