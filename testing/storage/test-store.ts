import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { LockSpec } from '@laketender/locks/lock-spec';
import { openStorage, openWritableStorage } from '@laketender/storage/open-storage';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { scratchFolder } from '../tables.ts';
import type { Call } from './relay.ts';

/** A remote store on loopback, which this process reaches at its locations without further settings. */
export interface TestStore {
  port: number;
  /** A lock that can keep its file there. */
  lock: LockSpec;
  /** An empty place. */
  newLocation(): string;
  /** Opens a location by way of another port, such as a relay's. */
  openVia(port: number, location: string): WritableStorage;
  /** Whether a call is the one step of a change that readers can see. */
  takesEffect(call: Call): boolean;
}

/** Copies a folder to a location, and returns that. */
export async function upload(folder: string, location: string): Promise<string> {
  const storage = openWritableStorage(location);
  const copy = async (path: string): Promise<void> => {
    const entries = readdirSync(join(folder, path), { withFileTypes: true }).filter(
      ({ name }) => !name.endsWith('.crc'),
    );
    if (entries.length === 0) await storage.makeFolder(path);
    const paths = (isFolder: boolean) =>
      entries.filter((entry) => entry.isDirectory() === isFolder).map(({ name }) => joinPath(path, name));
    await Promise.all(paths(false).map((file) => storage.write(file, readFileSync(join(folder, file)))));
    for (const child of paths(true)) await copy(child);
  };
  await copy('');
  return location;
}

/** Each file and folder below a location, but for the lease, which each holder rewrites. */
export async function entriesAt(
  location: string,
  folder = '',
): Promise<{ path: string; isFolder: boolean; size: number; modifiedMs: number }[]> {
  const listed = (await openStorage(location).list(folder)).filter(({ name }) => name !== '.locks');
  const found = listed.map(async ({ name, isFolder, size, modifiedMs }) => {
    const path = joinPath(folder, name);
    return isFolder
      ? [{ path, isFolder, size: 0, modifiedMs: 0 }, ...(await entriesAt(location, path))]
      : [{ path, isFolder, size, modifiedMs }];
  });
  return (await Promise.all(found)).flat().sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Copies a location to a new folder, and returns that. */
export async function download(location: string): Promise<string> {
  const storage = openStorage(location);
  const target = join(scratchFolder(), 'table');
  const entries = await entriesAt(location);
  for (const { path } of entries.filter(({ isFolder }) => isFolder))
    mkdirSync(join(target, path), { recursive: true });
  const files = entries.filter(({ isFolder }) => !isFolder);
  await Promise.all(
    files.map(async ({ path }) => writeFileSync(join(target, path), await storage.read(path))),
  );
  return target;
}
