import { readFileSync, unlinkSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { errorCodeOf, LaketenderError } from '@laketender/common/errors';
import { draftName } from '../draft.ts';
import {
  assertInside,
  type ReadableFile,
  type Staging,
  type StorageEntry,
  type WritableStorage,
} from '../storage.ts';
import { StorageError } from '../storage-error.ts';
import { diskTimeAt, recordDiskTime } from './disk-clock.ts';
import { syncFile, syncFolder } from './disk-sync.ts';
import { openLocalFile } from './local-file.ts';
import { contentOf, entriesIn, entryIn, kindsIn, MISSING, namesIn } from './local-reads.ts';
import { applyOwnership, makeOwnedFolder, ownershipOf } from './ownership.ts';

export class LocalStorage implements WritableStorage {
  readonly location: string;
  readonly isRemote = false;
  /**
   * The fence folder. Drafts are written in it and deleted files are moved into it, so that writes and
   * deletes fail once it is gone.
   */
  private readonly fence: string | undefined;
  /** The table's root folder, which stays the same in a storage that `within` returns. */
  private readonly table: string;

  constructor(root: string, fence?: string, table = root) {
    this.location = root;
    this.fence = fence;
    this.table = table;
  }

  describe(path: string): string {
    return join(this.location, path);
  }

  now(): number {
    return diskTimeAt(this.table);
  }

  within(folder: string): LocalStorage {
    return new LocalStorage(this.resolve(folder), this.fence, this.table);
  }

  fencedBy(folder: string): LocalStorage {
    return new LocalStorage(this.location, this.resolve(folder), this.table);
  }

  localPath(path: string): Promise<string> {
    return Promise.resolve(this.resolve(path));
  }

  listNames(folder: string): Promise<string[]> {
    return this.attempt('list', folder, (target) => tolerating(MISSING, [], namesIn(target)));
  }

  list(folder: string): Promise<StorageEntry[]> {
    return this.attempt('list', folder, async (target) =>
      entriesIn(target, await tolerating(MISSING, [], kindsIn(target))),
    );
  }

  stat(path: string): Promise<StorageEntry | null> {
    return this.attempt('look at', path, (target) => entryIn(dirname(target), basename(target)));
  }

  read(path: string): Promise<Buffer> {
    return this.attempt('read', path, contentOf);
  }

  open(path: string): Promise<ReadableFile> {
    return this.attempt('read', path, openLocalFile);
  }

  write(path: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('write', path, (target) =>
      this.viaDraft(target, bytes, (draft) => move(draft, target)),
    );
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.attempt('write', path, (target) =>
      this.viaDraft(target, bytes, async (draft) => {
        const created = (await tolerating(['EEXIST'], false, fs.link(draft, target))) !== false;
        if (created) await settle(target);
        return created;
      }),
    );
  }

  openStaging(): Promise<Staging> {
    if (this.fence === undefined) throw new LaketenderError(`${this.location}: staging needs a fence.`);
    return Promise.resolve({ folder: this.fence, close: () => Promise.resolve() });
  }

  moveIn(stagedFile: string, path: string): Promise<void> {
    return this.attempt('write', path, async (target) => {
      const ownership = await ownershipOf(this.table);
      await applyOwnership(stagedFile, ownership);
      await syncFile(stagedFile);
      await makeOwnedFolder(dirname(target), ownership);
      await move(stagedFile, target);
    });
  }

  renameFence(folder: string, name: string): Promise<void> {
    return this.attempt('delete', folder, (fence) =>
      tolerating(MISSING, undefined, move(fence, join(dirname(fence), name))),
    );
  }

  delete(path: string, { isFollowed } = { isFollowed: false }): Promise<void> {
    return this.attempt('delete', path, async (target) => {
      // The checksum file is deleted first, since nothing would find it once the file that it covers is gone.
      await this.remove([checksumFileOf(target), target], { recursive: false, syncs: !isFollowed });
    });
  }

  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('delete', path, (target) => {
      // A local disk has no conditional delete. Two synchronous calls in a row come closest to one.
      const compareAndDelete = (): void => {
        if (readFileSync(target).equals(bytes)) unlinkSync(target);
      };
      return tolerating(MISSING, undefined, Promise.resolve().then(compareAndDelete));
    });
  }

  touch(path: string, at = new Date(this.now())): Promise<void> {
    return this.attempt('write', path, (target) => tolerating(MISSING, undefined, fs.utimes(target, at, at)));
  }

  makeFolder(folder: string): Promise<void> {
    return this.attempt('create', folder, async (target) => {
      const startedAt = Date.now();
      const isNew = await makeOwnedFolder(target, await ownershipOf(this.table));
      // If the lock is elsewhere, a fence is our first write to the table's disk, so it measures the disk's
      // clock.
      const made = isNew ? await tolerating(MISSING, null, fs.stat(target)) : null;
      if (made) recordDiskTime(this.table, startedAt, made.mtimeMs);
    });
  }

  deleteFolder(folder: string): Promise<void> {
    return this.attempt('delete', folder, (target) =>
      this.remove([target], { recursive: true, syncs: true }),
    );
  }

  deleteFolderIfEmpty(folder: string): Promise<void> {
    return this.attempt('delete', folder, (target) =>
      tolerating([...MISSING, 'ENOTEMPTY', 'EEXIST'], undefined, fs.rmdir(target)),
    );
  }

  /**
   * Writes the bytes in the fence or beside the target, under a name that Hudi ignores, and lets `publish`
   * put them in place.
   */
  private async viaDraft<T>(
    target: string,
    bytes: Uint8Array,
    publish: (draft: string) => Promise<T>,
  ): Promise<T> {
    if (this.fence !== undefined) await fs.access(this.fence);
    const ownership = await ownershipOf(this.table);
    await makeOwnedFolder(dirname(target), ownership);
    const draft = join(this.fence ?? dirname(target), draftName());
    try {
      const startedAt = Date.now();
      await fs.writeFile(draft, bytes);
      await applyOwnership(draft, ownership);
      await syncFile(draft);
      recordDiskTime(this.table, startedAt, (await fs.stat(draft)).mtimeMs);
      return await publish(draft);
    } finally {
      await fs.rm(draft, { force: true });
    }
  }

  /** Deletes the targets in order. They must all be in one folder. */
  private async remove(
    targets: [string, ...string[]],
    { recursive, syncs }: { recursive: boolean; syncs: boolean },
  ): Promise<void> {
    const { fence } = this;
    const moved: string[] = [];
    for (const target of targets) {
      if (fence === undefined) await fs.rm(target, { recursive, force: true });
      else {
        const draft = join(fence, draftName());
        if ((await tolerating(MISSING, false, fs.rename(target, draft))) !== false) moved.push(draft);
        // Either the target or the fence is missing, and only the latter is an error.
        else await fs.access(fence);
      }
    }
    if (syncs && moved.length > 0) await syncFolder(dirname(targets[0]));
    // For a file, `rm` would take two more calls.
    for (const draft of moved)
      await fs.unlink(draft).catch(() => fs.rm(draft, { recursive: true, force: true }));
  }

  private resolve(path: string): string {
    assertInside(this.location, path);
    return join(this.location, path);
  }

  private async attempt<T>(action: string, path: string, run: (target: string) => Promise<T>): Promise<T> {
    const target = this.resolve(path);
    try {
      return await run(target);
    } catch (error) {
      throw error instanceof LaketenderError ? error : new StorageError(action, target, error);
    }
  }
}

async function move(source: string, target: string): Promise<void> {
  await fs.rename(source, target);
  await settle(target);
}

/**
 * Deletes the target's checksum file, and syncs its folder. Hadoop checks a file against the checksum file
 * beside it, so a stale one would make the new file unreadable.
 */
async function settle(target: string): Promise<void> {
  await fs.rm(checksumFileOf(target), { force: true });
  await syncFolder(dirname(target));
}

function checksumFileOf(file: string): string {
  return join(dirname(file), `.${basename(file)}.crc`);
}

async function tolerating<T, F>(codes: string[], fallback: F, work: Promise<T>): Promise<T | F> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(errorCodeOf(error) ?? '')) return fallback;
    throw error;
  }
}
