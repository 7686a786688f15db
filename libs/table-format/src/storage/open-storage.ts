import { RefusedError } from '../errors.ts';
import { LocalStorage } from './local-storage.ts';
import { parseLocation } from './location.ts';
import type { Storage, WritableStorage } from './storage.ts';

export function openStorage(location: string): Storage {
  return openWritableStorage(location);
}

export function openWritableStorage(location: string): WritableStorage {
  const parsed = parseLocation(location);
  if (parsed.kind === 's3') throw new RefusedError(`${location}: s3:// storage is not supported.`);
  return new LocalStorage(parsed.folder);
}
