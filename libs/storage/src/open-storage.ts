import { withChangesTracked } from './clean-refusals.ts';
import { storageProviderOf } from './location.ts';
import { settingsReaderOf, type StorageSettings } from './settings.ts';
import type { Storage, WritableStorage } from './storage.ts';

/** `settings` take the place of those that the location has, so that they can be tried before they are saved. */
export function openStorage(location: string, settings?: StorageSettings): Storage {
  return storageAt(location, settings);
}

export function openWritableStorage(location: string, settings?: StorageSettings): WritableStorage {
  return withChangesTracked(storageAt(location, settings));
}

/** Opens a folder that holds a lock file outside any table. Taking a lock does not count as a change. */
export function openLockFolder(location: string): WritableStorage {
  return storageAt(location, undefined);
}

/** Returns the settings by which a location in canonical form is reached. */
export function storageSettingsOf(location: string): Promise<StorageSettings> {
  return settingsReaderOf(location, storageProviderOf(location).fields)();
}

function storageAt(given: string, settings: StorageSettings | undefined): WritableStorage {
  const provider = storageProviderOf(given);
  const location = provider.normalize(given);
  const reader = settings ? () => Promise.resolve(settings) : settingsReaderOf(location, provider.fields);
  return provider.open(location, reader);
}
