import type { ReadableFile } from '../storage.ts';
import type { ExpectedVersion, VersionedBytes } from '../versioned-storage.ts';

/**
 * What the provider of an object store implements: one bucket's keys, strongly consistent. `ObjectStorage`
 * derives a table's storage from it. A failure is an error whose message is the plain cause, since the caller
 * adds the action and the file's name.
 */
export interface ObjectStore {
  /** The bucket's canonical URL, such as `s3://lake`. */
  readonly url: string;
  /** Whether a write and a delete can depend on an object's version. Every store can refuse to overwrite one. */
  readonly comparesVersions: boolean;
  /** The current time by the clock that dates the objects. */
  now(): number;
  /** Lists the keys that start with `prefix`. Unless `isDeep`, each subfolder is one key that ends with `/`. */
  list(prefix: string, options?: ListOptions): Promise<ListedObject[]>;
  /** Returns null if the object does not exist. */
  head(key: string): Promise<ListedObject | null>;
  /** Returns null if the object does not exist. */
  get(key: string, options?: GetOptions): Promise<VersionedBytes | null>;
  /** Writes an object, whole or not at all, and returns whether the condition held. */
  put(key: string, source: Source, options?: PutOptions): Promise<boolean>;
  /** A `put` of a few bytes, for a store that can tell the new version. Returns null if the condition failed. */
  swap?(
    key: string,
    bytes: Uint8Array,
    expected: ExpectedVersion,
  ): Promise<{ version?: string | undefined } | null>;
  /** A missing object is no error. With `version`, the store should leave any other version as it is. */
  delete(key: string, version?: string): Promise<void>;
  /** Returns the changes that depend on the object `marker`. `root` is the table's prefix, with its slash. */
  fence(root: string, marker: string): ObjectFence;
  /**
   * Called after a marker below `root` may have been deleted. When it returns, no change through the fence of
   * a deleted marker can take effect any more, even one that has already begun.
   */
  stopFencedOutChanges(root: string): Promise<void>;
  /** Whether the bucket is known to keep the deleted objects below a prefix for ever. */
  keepsOldVersions?(prefix: string): Promise<boolean>;
}

/** Changes that fail with `fenceRemovedError` unless the fence's marker exists. */
export interface ObjectFence extends Pick<ObjectStore, 'put'> {
  /**
   * Makes the writes one after the other, until a condition fails, and returns how many it made. A store has
   * this method if it needs fewer requests than a `put` of each.
   */
  putInOrder?(writes: ObjectWrite[]): Promise<number>;
  /** Checks the fence even if there are no keys. */
  delete(keys: string[]): Promise<void>;
}

export interface ObjectWrite {
  key: string;
  source: Source;
  options: PutOptions;
}

/** A key that ends with `/` is a folder's marker, or stands for the keys below it. */
export interface ListedObject {
  key: string;
  size: number;
  modifiedMs: number;
  /** The version that a `get` would report, if the store's listings tell it. */
  version?: string | undefined;
}

export interface ListOptions {
  isDeep?: boolean;
  /** The store may stop once it has this many keys. */
  limit?: number;
}

export interface GetOptions {
  /** The bytes to read. A range that the object does not fill gives what there is of it. */
  range?: { offset: number; length: number } | { last: number };
  /** The read fails with `replacedError` if the object has another version. */
  version?: string;
}

export interface PutOptions {
  expected?: ExpectedVersion;
  signal?: AbortSignal | undefined;
}

/** The content of a write, which can be too large to hold in memory. */
export type Source = Pick<ReadableFile, 'size' | 'read'>;

export function sourceOf(bytes: Uint8Array): Source {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return {
    size: bytes.length,
    read: (offset, length) => Promise.resolve(buffer.subarray(offset, offset + length)),
  };
}
