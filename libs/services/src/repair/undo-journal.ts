import { randomUUID } from 'node:crypto';
import { constants, copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCodeOf } from '@laketender/common/errors';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import { joinPath, OWN_FOLDER, type WritableStorage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { isBookkeepingPath, watchedStorage } from '@laketender/storage/watched-storage';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';

/**
 * Keeps a copy of each file that a repair removes or overwrites, under the table's `.hoodie`, where no reader
 * looks. With those and the names of the files that it added, the repair can be undone.
 */
export class UndoJournal {
  readonly folder = joinPath(OWN_FOLDER, 'removed', instantTimeOf(Date.now()));
  readonly kept: FileTotals = { files: 0, bytes: 0 };
  /** What the repair did to each path, in the order in which the paths were first changed. */
  private readonly changes = new Map<string, 'added' | 'kept'>();
  private isUndoing = false;

  /**
   * Wraps `storage` so that its fenced changes are journalled. Services never change a table without a fence.
   */
  around(storage: WritableStorage): WritableStorage {
    return watchedStorage(storage, async ({ kind, path, fenced }, perform) => {
      if (!fenced || this.isUndoing) return perform();
      if (kind === 'delete-folder') await this.keepFolder(fenced, path);
      else if (kind !== 'create') await this.keep(fenced, path);
      const isDone = await perform();
      if (isDone && !kind.startsWith('delete') && !this.changes.has(path)) this.changes.set(path, 'added');
      return isDone;
    });
  }

  /** Keeps a copy of data that is removed without a fence, such as a lock file. */
  async keepBytes(table: WritableStorage, path: string, bytes: Buffer): Promise<void> {
    await table.write(joinPath(this.folder, path), bytes);
    this.kept.files += 1;
    this.kept.bytes += bytes.length;
  }

  hasAdded(path: string): boolean {
    return this.changes.get(path) === 'added';
  }

  /** Undoes the changes, the last first. `root` is the table's fenced storage, under the lock. */
  async undo(root: WritableStorage): Promise<void> {
    this.isUndoing = true;
    for (const [path, change] of [...this.changes].toReversed())
      await (change === 'added' ? root.delete(path) : copy(root, joinPath(this.folder, path), path));
  }

  private async keep(root: WritableStorage, path: string): Promise<void> {
    const entry = this.changes.has(path) ? null : await root.stat(path);
    if (!entry || entry.isFolder) return;
    try {
      await copy(root, path, joinPath(this.folder, path));
      this.changes.set(path, 'kept');
      this.kept.files += 1;
      this.kept.bytes += entry.size;
    } catch (error) {
      // Ignore a file that another process deleted meanwhile. If the fence was revoked, the next change
      // fails.
      if (errorCodeOf(error) !== 'ENOENT' || (await root.stat(path))) throw error;
    }
  }

  private async keepFolder(root: WritableStorage, folder: string): Promise<void> {
    if (isBookkeepingPath(folder)) return;
    for (const { name, isFolder } of await root.list(folder)) {
      const path = joinPath(folder, name);
      await (isFolder ? this.keepFolder(root, path) : this.keep(root, path));
    }
  }
}

async function copy(root: WritableStorage, from: string, to: string): Promise<void> {
  const staging = await root.openStaging();
  try {
    const staged = join(staging.folder, `kept-${randomUUID()}`);
    const local = await root.localPath(from, staged);
    if (local !== staged) {
      await copyFile(local, staged, constants.COPYFILE_FICLONE).catch((error: unknown) =>
        Promise.reject(new StorageError('copy', local, error)),
      );
    }
    await root.moveIn(staged, to);
  } finally {
    await staging.close();
  }
}
