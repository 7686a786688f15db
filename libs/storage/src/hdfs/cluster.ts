import { errorCodeOf } from '@laketender/common/errors';
import type { Source } from '../object-store/object-store.ts';
import { oncePerSettings, type SettingsReader } from '../settings.ts';
import { nameNodesOf } from './name-nodes.ts';
import type { HdfsUrl } from './url.ts';
import { WebHdfs, type Operation } from './webhdfs.ts';

export interface FileStatus {
  pathSuffix: string;
  type: 'FILE' | 'DIRECTORY' | 'SYMLINK';
  length: number;
  modificationTime: number;
  /** The inode's number, which a file keeps when it is renamed. */
  fileId: number;
  owner: string;
  /** In octal. */
  permission: string;
}

interface Listing {
  DirectoryListing: {
    partialListing: { FileStatuses: { FileStatus: FileStatus[] } };
    remainingEntries: number;
  };
}

const clientsOf = oncePerSettings(() => new Map<string, Promise<WebHdfs>>());

/** The operations of one cluster, on absolute paths. A missing file fails them with the code `ENOENT`. */
export class Cluster {
  readonly url: string;
  private lastClient: WebHdfs | undefined;

  constructor(
    private readonly address: Omit<HdfsUrl, 'path'>,
    private readonly settings: SettingsReader,
  ) {
    this.url = `${address.scheme}://${address.authority}`;
  }

  now(): number {
    return this.lastClient?.clock.now() ?? Date.now();
  }

  /** Returns null if the path does not exist. */
  async status(path: string): Promise<FileStatus | null> {
    const request = this.json<{ FileStatus: FileStatus }>({ method: 'GET', op: 'GETFILESTATUS', path });
    return (await unless('ENOENT', request))?.FileStatus ?? null;
  }

  async list(path: string): Promise<FileStatus[]> {
    const found: FileStatus[] = [];
    for (let parameters = {}; ;) {
      const { DirectoryListing: page } = await this.json<Listing>({
        method: 'GET',
        op: 'LISTSTATUS_BATCH',
        path,
        parameters,
      });
      const entries = page.partialListing.FileStatuses.FileStatus;
      // The listing of a file is that file, without a name.
      found.push(...entries.filter(({ pathSuffix }) => pathSuffix !== ''));
      if (page.remainingEntries === 0 || entries.length === 0) return found;
      parameters = { startafter: entries.at(-1)!.pathSuffix };
    }
  }

  read(path: string, range?: { offset: number; length: number }): Promise<Buffer> {
    const parameters = range && { offset: String(range.offset), length: String(range.length) };
    return this.send({ method: 'GET', op: 'OPEN', path, parameters });
  }

  /** Writes a file in a folder that must exist. Readers see the file grow. */
  async upload(path: string, body: Source, permission: string, signal?: AbortSignal): Promise<void> {
    const parameters = {
      overwrite: 'true',
      createflag: 'create,overwrite',
      createparent: 'false',
      permission,
    };
    await this.send({ method: 'PUT', op: 'CREATE', path, parameters, body, signal });
  }

  /** Renames in one atomic step. It makes no folder, and fails with `EEXIST` unless it may `overwrite`. */
  async rename(path: string, destination: string, overwrite: boolean): Promise<void> {
    const parameters = { destination, renameoptions: overwrite ? 'OVERWRITE' : 'NONE' };
    await this.send({ method: 'PUT', op: 'RENAME', path, parameters });
  }

  /** Returns whether there was something to delete. */
  async delete(path: string, isRecursive: boolean): Promise<boolean> {
    const parameters = { recursive: String(isRecursive) };
    const request = this.json<{ boolean: boolean }>({ method: 'DELETE', op: 'DELETE', path, parameters });
    return (await unless('ENOENT', request))?.boolean ?? false;
  }

  async change(
    op: 'MKDIRS' | 'SETOWNER' | 'SETTIMES',
    path: string,
    parameters: Record<string, string>,
  ): Promise<void> {
    await this.send({ method: 'PUT', op, path, parameters });
  }

  private async json<T>(operation: Operation): Promise<T> {
    return JSON.parse((await this.send(operation)).toString()) as T;
  }

  private async send(operation: Operation): Promise<Buffer> {
    const settings = await this.settings();
    const clients = clientsOf(settings);
    const key = `${this.url} ${process.env.HADOOP_CONF_DIR}`;
    if (!clients.has(key)) {
      const opening = nameNodesOf(this.address, settings).then(({ urls }) => new WebHdfs(urls, settings));
      clients.set(key, opening);
      opening.catch(() => clients.delete(key));
    }
    this.lastClient = await clients.get(key)!;
    return this.lastClient.send(operation);
  }
}

/** Returns undefined if the request fails with this code. */
export async function unless<T>(code: string, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (errorCodeOf(error) === code) return undefined;
    throw error;
  }
}
