import type { WritableStorage } from './storage.ts';

/** A storage that can make a write depend on the version of the file, as a lease needs. */
export interface VersionedStorage extends WritableStorage {
  /** False for a store that has these methods, but cannot heed a version. */
  readonly comparesVersions: boolean;
  /** Returns null if the file does not exist. */
  readVersioned(path: string): Promise<VersionedBytes | null>;
  /** Writes the file only if it meets the condition `expected`, and returns whether it did. */
  replace(path: string, bytes: Uint8Array, expected: ExpectedVersion): Promise<boolean>;
  /** Like `replace`, but returns null if it did not write, and else the file's new version if the store tells it. */
  swap(
    path: string,
    bytes: Uint8Array,
    expected: ExpectedVersion,
  ): Promise<{ version?: string | undefined } | null>;
}

export interface VersionedBytes {
  bytes: Buffer;
  /** The size of the whole file, even if only a range was read. */
  size: number;
  /** Opaque text, such as an ETag, that changes when the file does. */
  version: string;
  modifiedMs: number;
}

/**
 * The condition of a write: the version that the file must have, null if the file must not exist, or
 * undefined for no condition.
 */
export type ExpectedVersion = string | null | undefined;

export function isVersioned(storage: WritableStorage): storage is VersionedStorage {
  return 'comparesVersions' in storage && storage.comparesVersions === true;
}
