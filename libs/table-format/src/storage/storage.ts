import { DamagedFileError, RefusedError } from '../errors.ts';

/** Where we keep, inside a table, what only our own processes read. */
export const OWN_FOLDER = '.hoodie/.laketender';

/**
 * One table's files. Every path is relative to the table's root, with `/` between its parts, and cannot
 * leave that root. This port cannot write, so whatever holds only this is read-only by construction.
 */
export interface Storage {
  /** The root, as users know it. */
  readonly location: string;
  /** A path's full name, for messages. */
  describe(path: string): string;
  /** A folder's files and folders, in no order. A missing folder is empty. */
  list(folder: string): Promise<StorageEntry[]>;
  /** Like `list`, and cheaper where sizes cost a call each. */
  listNames(folder: string): Promise<string[]>;
  stat(path: string): Promise<StorageEntry | null>;
  read(path: string): Promise<Buffer>;
  open(path: string): Promise<ReadableFile>;
  /** Where on this machine another library can read the file: where it lies, or downloaded to `spare`. */
  localPath(path: string, spare: string, signal?: AbortSignal): Promise<string>;
  /**
   * The present by the clock that dates the files, against which to take their ages. It is this machine's own until
   * the storage has shown another: S3 by any answer, and a disk by a write.
   */
  now(): number;
  /** The same storage, rooted at a folder of this one. */
  within(folder: string): Storage;
}

/** Each write is durable when it resolves, creates missing folders, and is whole or absent to readers. */
export interface WritableStorage extends Storage {
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Writes only if no such file exists, and says whether it did. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
  /** A folder on this machine, for files on their way in. On a local disk it needs a fence, and is that fence. */
  openStaging(): Promise<Staging>;
  /** Moves a file out of a staging folder into the table. */
  moveIn(stagedFile: string, path: string, signal?: AbortSignal): Promise<void>;
  /**
   * A missing file is no error. With `isFollowed`, a later delete in the same folder is left to make this one last
   * through a power cut. A disk's journal keeps them in their order.
   */
  delete(path: string, options?: { isFollowed: boolean }): Promise<void>;
  /** Deletes the file only if it holds these bytes. */
  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void>;
  /** Sets a file's modification time, by default to now. A missing file is no error. S3 can set no other time. */
  touch(path: string, at?: Date): Promise<void>;
  makeFolder(folder: string): Promise<void>;
  deleteFolder(folder: string): Promise<void>;
  deleteFolderIfEmpty(folder: string): Promise<void>;
  /** Gives a fence another name, beside the old. A missing one is no error. */
  renameFence(folder: string, name: string): Promise<void>;
  /**
   * The same storage, in which `write`, `create`, `moveIn`, `delete` and `deleteFolder` fail with the code `ENOENT`
   * unless that folder exists. Once `deleteFolder` or `renameFence` has removed it, none takes effect, though begun.
   */
  fencedBy(folder: string): WritableStorage;
  within(folder: string): WritableStorage;
}

export interface Staging {
  folder: string;
  /** Removes the folder, unless it goes with the fence. */
  close(): Promise<void>;
}

export interface StorageEntry {
  name: string;
  isFolder: boolean;
  size: number;
  modifiedMs: number;
}

export interface ReadableFile {
  /** The file's full name, for messages. */
  readonly name: string;
  readonly size: number;
  /**
   * Exactly these bytes. A range beyond the file's end is an error, raised before anything is allocated.
   * A loop over a large file passes `allocate`, since fresh buffers keep the garbage collector busy.
   */
  read(offset: number, length: number, allocate?: Allocator): Promise<Buffer>;
  close(): Promise<void>;
}

export type Allocator = (length: number) => Buffer;

/** Gives out the same memory each time, so each buffer holds only until the next is asked for. */
export function reusingAllocator(): Allocator {
  let memory = Buffer.alloc(0);
  return (length) => {
    if (length > memory.length) memory = Buffer.allocUnsafe(length);
    return memory.subarray(0, length);
  };
}

export function joinPath(...parts: string[]): string {
  return parts.reduce((path, part) => (path && part ? `${path}/${part}` : path || part), '');
}

export function fileNameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** Paths come from plans and commit metadata, which anyone who writes to the table can choose. */
export function assertInside(location: string, path: string): void {
  if (path.startsWith('/') || path.includes('\0') || path.split('/').includes('..')) {
    throw new RefusedError(`The path ${JSON.stringify(path)} leads outside the table at ${location}.`);
  }
}

/** Lengths and offsets come from the file itself, which may be damaged. */
export function assertInFile(
  { name, size }: Pick<ReadableFile, 'name' | 'size'>,
  offset: number,
  length: number,
): void {
  if (!(offset >= 0 && length >= 0 && offset + length <= size)) {
    throw new DamagedFileError(name, `it names ${length} bytes at offset ${offset}, but has only ${size}`);
  }
}

export async function withFile<T>(
  storage: Storage,
  path: string,
  use: (file: ReadableFile) => Promise<T>,
): Promise<T> {
  const file = await storage.open(path);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}
