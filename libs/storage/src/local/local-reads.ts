import * as fs from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { promisify } from 'node:util';
import { errorCodeOf } from '@laketender/common/errors';
import type { StorageEntry } from '../storage.ts';
import { StorageError } from '../storage-error.ts';
import { directlyOr, networkMountOf } from './file-calls.ts';

/** The largest synchronous read. Copying more takes as long as a round trip to a file thread. */
export const MAX_DIRECT_BYTES = 128 * 1024;
/** How many synchronous `stat` calls go in one batch. They take about a tenth of a millisecond together. */
const STATS_PER_BATCH = 24;
export const MISSING = ['ENOENT', 'ENOTDIR'];

const stat = promisify(fs.stat);

export function namesIn(folder: string): Promise<string[]> {
  return directlyOr(
    folder,
    () => fs.readdirSync(folder),
    () => readdir(folder),
  );
}

export function kindsIn(folder: string): Promise<fs.Dirent[]> {
  return directlyOr(
    folder,
    () => fs.readdirSync(folder, { withFileTypes: true }),
    () => readdir(folder, { withFileTypes: true }),
  );
}

export function realPathOf(path: string): Promise<string> {
  return directlyOr(
    path,
    () => fs.realpathSync.native(path),
    () => realpath(path),
  );
}

export function contentOf(path: string): Promise<Buffer> {
  const direct = (): Buffer | undefined => {
    const found = fs.statSync(path, { throwIfNoEntry: false });
    return !found || (found.isFile() && found.size <= MAX_DIRECT_BYTES) ? fs.readFileSync(path) : undefined;
  };
  return directlyOr(path, direct, () => readFile(path));
}

/** Returns null if the folder has no entry of that name. */
export function entryIn(folder: string, name: string): Promise<StorageEntry | null> {
  return directlyOr(
    `${folder}/${name}`,
    () => directEntry(folder, name),
    () => entryOnThreads(folder, name),
  );
}

/**
 * Returns the size and modification time of each listed entry, in order. Entries that are gone are left out.
 */
export async function entriesIn(folder: string, listed: fs.Dirent[]): Promise<StorageEntry[]> {
  const entries: StorageEntry[] = [];
  const onThreads = (some: fs.Dirent[]): Promise<(StorageEntry | null)[]> =>
    Promise.all(some.map(({ name }) => entryOnThreads(folder, name)));
  const isNetworked = networkMountOf(folder) !== undefined;
  for (let start = 0; start < listed.length; start += STATS_PER_BATCH) {
    const some = listed.slice(start, start + STATS_PER_BATCH);
    // A subfolder can be the mount of another disk.
    const found =
      !isNetworked && some.every((each) => each.isFile())
        ? await directlyOr(
            folder,
            () => some.map(({ name }) => directEntry(folder, name)),
            () => onThreads(some),
          )
        : await Promise.all(some.map(({ name }) => entryIn(folder, name)));
    for (const entry of found) if (entry) entries.push(entry);
  }
  return entries;
}

function directEntry(folder: string, name: string): StorageEntry | null {
  try {
    const found = fs.statSync(`${folder}/${name}`, { throwIfNoEntry: false });
    return found ? entryOf(name, found) : null;
  } catch (error) {
    return nullIfMissing(`${folder}/${name}`, error);
  }
}

function entryOnThreads(folder: string, name: string): Promise<StorageEntry | null> {
  return stat(`${folder}/${name}`).then(
    (found) => entryOf(name, found),
    (error: unknown) => nullIfMissing(`${folder}/${name}`, error),
  );
}

function nullIfMissing(path: string, error: unknown): null {
  if (MISSING.includes(errorCodeOf(error) ?? '')) return null;
  throw new StorageError('look at', path, error);
}

function entryOf(name: string, found: fs.Stats): StorageEntry {
  return { name, isFolder: found.isDirectory(), size: found.size, modifiedMs: found.mtimeMs };
}
