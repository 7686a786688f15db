import { withChangesTracked } from './clean-refusals.ts';
import { storageProviderOf } from './location.ts';
import type { StorageOptions } from './provider.ts';
import type { Storage, WritableStorage } from './storage.ts';

export function openStorage(location: string, options: StorageOptions = {}): Storage {
  return storageAt(location, options);
}

export function openWritableStorage(location: string, options: StorageOptions = {}): WritableStorage {
  return withChangesTracked(storageAt(location, options));
}

/** Opens a folder that holds a lock file outside any table. Taking a lock does not count as a change. */
export function openLockFolder(location: string): WritableStorage {
  return storageAt(location, {});
}

function storageAt(location: string, options: StorageOptions): WritableStorage {
  const provider = storageProviderOf(location);
  return provider.open(provider.normalize(location), options);
}
