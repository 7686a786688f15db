import { DamagedFileError, RefusedError } from '@laketender/common/errors';

/** The folder inside a table for files that only Laketender reads. */
export const OWN_FOLDER = '.hoodie/.laketender';

/**
 * One table's files. Every path is relative to the table's root, with `/` between its parts, and cannot leave
 * that root. This interface cannot write, so code that holds only a `Storage` is read-only by construction.
 */
export interface Storage {
  /** The root, as users know it. */
  readonly location: string;
  /** Whether each call is a request over the network. `list` then costs no more than `listNames`. */
  readonly isRemote: boolean;
  /** A path's full name, for messages. */
  describe(path: string): string;
  /** A folder's files and folders, in no order. A missing folder is empty. */
  list(folder: string): Promise<StorageEntry[]>;
  /** Like `list`, but returns only names, which is cheaper where each size costs a call. */
  listNames(folder: string): Promise<string[]>;
  stat(path: string): Promise<StorageEntry | null>;
  read(path: string): Promise<Buffer>;
  open(path: string): Promise<ReadableFile>;
  /**
   * Returns a local path at which another library can read the file: the file's own, or `spare` after
   * downloading the file there.
   */
  localPath(path: string, spare: string, signal?: AbortSignal): Promise<string>;
  /**
   * The current time by the clock that dates the files, for working out their ages. It is this machine's time
   * until the storage has shown its own: an object store does so in any response, and a disk on a write.
   */
  now(): number;
  /** Whether deleting is known to free no space, as in a versioned bucket without a lifecycle rule. */
  keepsDeletedFiles?(): Promise<boolean>;
  /** The same storage, rooted at a folder of this one. */
  within(folder: string): Storage;
}

/**
 * Each write is durable when it resolves, creates missing folders, and is whole or absent to readers. The
 * provider of an object store implements the smaller `ObjectStore`, from which `ObjectStorage` derives this.
 */
export interface WritableStorage extends Storage {
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Writes the file only if it does not exist, and returns whether it wrote. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
  /**
   * Opens a local folder for files that will be moved into the table. On a local disk, the storage must have
   * a fence, and the fence is that folder.
   */
  openStaging(): Promise<Staging>;
  /** Moves a file out of a staging folder into the table. */
  moveIn(stagedFile: string, path: string, signal?: AbortSignal): Promise<void>;
  /**
   * Deletes a file. A missing file is no error. With `isFollowed`, the folder is not synced, and a later
   * delete in the same folder makes this one durable. A disk's journal keeps the deletes in order.
   */
  delete(path: string, options?: { isFollowed: boolean }): Promise<void>;
  /** Deletes the file only if it holds these bytes. */
  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void>;
  /**
   * Sets a file's modification time, by default to now. A missing file is no error. An object store can set
   * no other time.
   */
  touch(path: string, at?: Date): Promise<void>;
  makeFolder(folder: string): Promise<void>;
  deleteFolder(folder: string): Promise<void>;
  deleteFolderIfEmpty(folder: string): Promise<void>;
  /** Renames a fence within its parent folder. A missing fence is no error. */
  renameFence(folder: string, name: string): Promise<void>;
  /**
   * The same storage, in which `write`, `create`, `moveIn`, `delete` and `deleteFolder` fail with the code
   * `ENOENT` unless `folder` exists. Once `deleteFolder` or `renameFence` has removed that folder, no such
   * change takes effect, even one that has already begun.
   */
  fencedBy(folder: string): WritableStorage;
  within(folder: string): WritableStorage;
  /** Call this method and the next through `batches.ts`, which also serves a storage that lacks them. */
  writeInOrder?(writes: FileWrite[], signal?: AbortSignal): Promise<number>;
  deleteContents?(folder: string, isKept: (name: string) => boolean, others: string[]): Promise<void>;
}

/** A `write`, a `create` if `isNew` is set, or a `moveIn`. */
export type FileWrite = { path: string } & ({ bytes: Uint8Array; isNew?: boolean } | { stagedFile: string });

export interface Staging {
  folder: string;
  /** Removes the staging folder, unless it is the fence, which is removed separately. */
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
   * Reads exactly this range. A range beyond the file's end is an error, raised before anything is allocated.
   * A loop over a large file passes `allocate`, since fresh buffers keep the garbage collector busy.
   */
  read(offset: number, length: number, allocate?: Allocator): Promise<Buffer>;
  close(): Promise<void>;
}

export type Allocator = (length: number) => Buffer;

/** Returns an allocator that reuses its memory, so each buffer is valid only until the next is allocated. */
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

/**
 * Refuses a path that leads outside the table. Paths come from plans and commit metadata, which anyone who
 * writes to the table can choose.
 */
export function assertInside(location: string, path: string): void {
  if (path.startsWith('/') || path.includes('\0') || path.split('/').includes('..')) {
    throw new RefusedError(`The path ${JSON.stringify(path)} leads outside the table at ${location}.`);
  }
}

/**
 * Throws if a range is outside the file. Lengths and offsets come from the file itself, which may be damaged.
 */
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
