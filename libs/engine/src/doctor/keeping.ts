import { constants, copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { randomUUID } from 'node:crypto';
import {
  errorCodeOf,
  instantTimeOf,
  joinPath,
  OWN_FOLDER,
  StorageError,
  type WritableStorage,
} from '@laketender/table-format';
import type { Footprint } from '../service/outcome.ts';

/** What only says who is at work, and our own notes. */
const WORTHLESS = /(^|\/)\.hoodie\/(\.temp|\.heartbeat|\.laketender)/;

/** Keeps a copy of each file that a repair removes, under the table's `.hoodie`, where no reader looks. */
export class Keeper {
  readonly folder = joinPath(OWN_FOLDER, 'removed', instantTimeOf(Date.now()));
  readonly kept: Footprint = { files: 0, bytes: 0 };

  /** The same storage, whose fenced deletes copy first. Services delete nothing of a table without a fence. */
  around(storage: WritableStorage): WritableStorage {
    return this.wrap(storage, '', undefined);
  }

  /** `root` is the table's fenced storage. */
  async keep(root: WritableStorage, path: string): Promise<void> {
    const entry = WORTHLESS.test(path) ? null : await root.stat(path);
    if (!entry || entry.isFolder) return;
    const staging = await root.openStaging();
    try {
      const staged = join(staging.folder, `kept-${randomUUID()}`);
      const local = await root.localPath(path, staged);
      if (local !== staged) {
        await copyFile(local, staged, constants.COPYFILE_FICLONE).catch((error: unknown) =>
          Promise.reject(new StorageError('copy', local, error)),
        );
      }
      await root.moveIn(staged, joinPath(this.folder, path));
      this.kept.files += 1;
      this.kept.bytes += entry.size;
    } catch (error) {
      // Someone else has deleted it meanwhile. A fallen fence shows at the delete that follows.
      if (errorCodeOf(error) !== 'ENOENT' || (await root.stat(path))) throw error;
    } finally {
      await staging.close();
    }
  }

  /** For a file that goes without a fence, as a lock does. */
  async keepBytes(table: WritableStorage, path: string, bytes: Buffer): Promise<void> {
    await table.write(joinPath(this.folder, path), bytes);
    this.kept.files += 1;
    this.kept.bytes += bytes.length;
  }

  private async keepFolder(root: WritableStorage, folder: string): Promise<void> {
    if (WORTHLESS.test(folder)) return;
    for (const { name, isFolder } of await root.list(folder)) {
      const path = joinPath(folder, name);
      await (isFolder ? this.keepFolder(root, path) : this.keep(root, path));
    }
  }

  private wrap(storage: WritableStorage, prefix: string, root: WritableStorage | undefined): WritableStorage {
    const changed: Partial<WritableStorage> = {
      within: (folder) => this.wrap(storage.within(folder), joinPath(prefix, folder), root),
      fencedBy: (folder) => {
        const fenced = storage.fencedBy(folder);
        return this.wrap(fenced, prefix, prefix === '' ? fenced : root);
      },
      delete: async (path) => {
        if (root) await this.keep(root, joinPath(prefix, path));
        await storage.delete(path);
      },
      deleteFolder: async (folder) => {
        if (root) await this.keepFolder(root, joinPath(prefix, folder));
        await storage.deleteFolder(folder);
      },
    };
    // A proxy, since the locks tell S3 from a local disk by the storage's class.
    return new Proxy(storage, {
      get(target, name: keyof WritableStorage) {
        const member: unknown = Reflect.get(changed, name) ?? Reflect.get(target, name);
        return typeof member === 'function' ? (member.bind(target) as unknown) : member;
      },
    });
  }
}
