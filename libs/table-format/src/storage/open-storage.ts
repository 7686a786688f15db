import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, NotATableError, RefusedError } from '../errors.ts';
import { LocalStorage } from './local-storage.ts';
import type { Storage, WritableStorage } from './storage.ts';

export function openStorage(location: string): Storage {
  return openWritableStorage(location);
}

export function openWritableStorage(location: string): WritableStorage {
  return new LocalStorage(localFolderOf(location));
}

/** The absolute folder that a path or a `file:` URL names. */
export function localFolderOf(location: string): string {
  if (location === '') throw new NotATableError('The path of the table is empty.');
  const scheme = /^([a-z][a-z0-9+.-]+):\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === undefined) return resolve(location);
  if (scheme !== 'file') {
    throw new RefusedError(
      `${location}: ${scheme}:// storage is not supported. Give a folder or a file:// URL.`,
    );
  }
  try {
    return resolve(fileURLToPath(location));
  } catch (error) {
    throw new NotATableError(`${location} is not a valid file URL: ${messageOf(error)}`, { cause: error });
  }
}
