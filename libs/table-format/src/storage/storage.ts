import { RefusedError } from '../errors.ts';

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
  /** Where on this machine another library can read the file. */
  localPath(path: string): Promise<string>;
  /** The same storage, rooted at a folder of this one. */
  within(folder: string): Storage;
}

/** Each write is durable when it resolves, creates missing folders, and is whole or absent to readers. */
export interface WritableStorage extends Storage {
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Writes only if no such file exists, and says whether it did. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
  /** Fails with the code `ENOENT` if the source is gone. */
  rename(from: string, to: string): Promise<void>;
  /** A missing file is no error. */
  delete(path: string): Promise<void>;
  /** Deletes the file only if it holds these bytes. */
  deleteIfUnchanged(path: string, bytes: Uint8Array): Promise<void>;
  /** Sets a file's modification time, by default to now. A missing file is no error. */
  touch(path: string, at?: Date): Promise<void>;
  makeFolder(folder: string): Promise<void>;
  deleteFolder(folder: string): Promise<void>;
  deleteFolderIfEmpty(folder: string): Promise<void>;
  /**
   * The same storage, in which `write`, `create`, `delete` and `deleteFolder` take effect only while that folder
   * exists, and otherwise fail with the code `ENOENT`. Check and effect are one atomic step.
   */
  fencedBy(folder: string): WritableStorage;
  within(folder: string): WritableStorage;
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
  return parts.filter((part) => part !== '').join('/');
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
