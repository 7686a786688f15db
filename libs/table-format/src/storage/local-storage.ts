import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { DamagedFileError, errorCodeOf, LaketenderError, StorageError } from '../errors.ts';
import { assertInside, type ReadableFile, type StorageEntry, type WritableStorage } from './storage.ts';

const MISSING = ['ENOENT', 'ENOTDIR'];

export class LocalStorage implements WritableStorage {
  readonly location: string;

  constructor(root: string) {
    this.location = root;
  }

  describe(path: string): string {
    return join(this.location, path);
  }

  within(folder: string): LocalStorage {
    return new LocalStorage(this.resolve(folder));
  }

  localPath(path: string): Promise<string> {
    return Promise.resolve(this.resolve(path));
  }

  listNames(folder: string): Promise<string[]> {
    return this.attempt('list', folder, (target) => tolerating(MISSING, [], fs.readdir(target)));
  }

  async list(folder: string): Promise<StorageEntry[]> {
    const names = await this.listNames(folder);
    const entries = await Promise.all(names.map((name) => this.stat(join(folder, name))));
    return entries.filter((entry) => entry !== null);
  }

  stat(path: string): Promise<StorageEntry | null> {
    return this.attempt('look at', path, async (target) => {
      const found = await tolerating(MISSING, null, fs.stat(target));
      if (!found) return null;
      return {
        name: basename(target),
        isFolder: found.isDirectory(),
        size: found.size,
        modifiedMs: found.mtimeMs,
      };
    });
  }

  read(path: string): Promise<Buffer> {
    return this.attempt('read', path, (target) => fs.readFile(target));
  }

  open(path: string): Promise<ReadableFile> {
    return this.attempt('read', path, openLocalFile);
  }

  write(path: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('write', path, (target) => viaDraft(target, bytes, (draft) => move(draft, target)));
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.attempt('write', path, (target) =>
      viaDraft(target, bytes, async (draft) => {
        const created = (await tolerating(['EEXIST'], false, fs.link(draft, target))) !== false;
        if (created) await settle(target);
        return created;
      }),
    );
  }

  rename(from: string, to: string): Promise<void> {
    return this.attempt('write', to, async (target) => {
      const source = this.resolve(from);
      await sync(source);
      await fs.mkdir(dirname(target), { recursive: true });
      await move(source, target);
    });
  }

  delete(path: string): Promise<void> {
    return this.attempt('delete', path, async (target) => {
      await fs.rm(target, { force: true });
      await fs.rm(checksumFileOf(target), { force: true });
    });
  }

  makeFolder(folder: string): Promise<void> {
    return this.attempt(
      'create',
      folder,
      async (target) => void (await fs.mkdir(target, { recursive: true })),
    );
  }

  deleteFolder(folder: string): Promise<void> {
    return this.attempt('delete', folder, (target) => fs.rm(target, { recursive: true, force: true }));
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

export async function openLocalFile(name: string): Promise<ReadableFile> {
  const handle = await fs.open(name, 'r');
  const { size } = await handle.stat();
  return {
    name,
    size,
    close: () => handle.close(),
    async read(offset, length) {
      if (!(offset >= 0 && length >= 0 && offset + length <= size)) {
        throw new DamagedFileError(
          name,
          `it names ${length} bytes at offset ${offset}, but has only ${size}`,
        );
      }
      const bytes = Buffer.allocUnsafe(length);
      for (let filled = 0; filled < length;) {
        const { bytesRead } = await handle
          .read(bytes, filled, Math.min(length - filled, 2 ** 30), offset + filled)
          .catch((error: unknown) => Promise.reject(new StorageError('read', name, error)));
        if (bytesRead === 0) throw new DamagedFileError(name, 'it shrank while we were reading it');
        filled += bytesRead;
      }
      return bytes;
    },
  };
}

/** Writes the bytes beside the target, under a name that Hudi ignores, and lets `publish` put them in place. */
async function viaDraft<T>(
  target: string,
  bytes: Uint8Array,
  publish: (draft: string) => Promise<T>,
): Promise<T> {
  await fs.mkdir(dirname(target), { recursive: true });
  const draft = join(dirname(target), `.laketender-${randomUUID()}.tmp`);
  try {
    await fs.writeFile(draft, bytes);
    await sync(draft);
    return await publish(draft);
  } finally {
    await fs.rm(draft, { force: true });
  }
}

async function move(source: string, target: string): Promise<void> {
  await fs.rename(source, target);
  await settle(target);
}

/** Hadoop checks a file against the checksum file beside it, so a stale one would make ours unreadable. */
async function settle(target: string): Promise<void> {
  await fs.rm(checksumFileOf(target), { force: true });
  await sync(dirname(target));
}

function checksumFileOf(file: string): string {
  return join(dirname(file), `.${basename(file)}.crc`);
}

async function sync(path: string): Promise<void> {
  const handle = await fs.open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

async function tolerating<T, F>(codes: string[], fallback: F, work: Promise<T>): Promise<T | F> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(errorCodeOf(error) ?? '')) return fallback;
    throw error;
  }
}
