import { stat, statSync, type Dirent, type Stats } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errorCodeOf, StorageError } from '../errors.ts';
import type { StorageEntry } from './storage.ts';

// A trip to Node's file threads costs several times as much as a `stat` that the kernel answers from memory. But a
// call on this thread stops the whole process, so it is made only where no network can keep it waiting.

/** Linux's numbers for ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. */
const OWN_DISKS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630];
/** Fewer files than this do not repay the question what disk they are on. */
const LEAST_FILES = 4;
const TURN_MS = 2;
/** A turn with fewer calls has been waiting for the disk. */
const LEAST_IN_A_TURN = 20;
/** Enough to keep Node's file threads busy, and few enough that other work gets its turn. */
const AT_ONCE = 32;

type Found = Map<string, StorageEntry>;

/** The sizes and times of what a local folder was found to hold, in that order, without what is gone. */
export async function entriesIn(folder: string, listed: Dirent[]): Promise<StorageEntry[]> {
  const found: Found = new Map();
  // A link or a subfolder can lead to another disk.
  const files = listed.filter((each) => each.isFile());
  if (files.length >= LEAST_FILES && (await isOnOwnDisk(folder))) await statWhileQuick(folder, files, found);
  await statOnThreads(
    folder,
    listed.filter(({ name }) => !found.has(name)),
    found,
  );
  return listed.map(({ name }) => found.get(name)).filter((entry) => entry !== undefined);
}

async function isOnOwnDisk(folder: string): Promise<boolean> {
  const disk = await statfs(folder).catch(() => null);
  return process.platform === 'linux' && disk !== null && OWN_DISKS.includes(disk.type);
}

/** It stops at the first error, which `statOnThreads` then meets and judges. */
async function statWhileQuick(folder: string, files: Dirent[], found: Found): Promise<void> {
  let [calls, turnEnd] = [0, performance.now() + TURN_MS];
  for (const { name } of files) {
    try {
      found.set(name, entryOf(name, statSync(`${folder}/${name}`)));
    } catch {
      return;
    }
    calls++;
    if (performance.now() < turnEnd) continue;
    if (calls < LEAST_IN_A_TURN) return;
    await nextTurn();
    [calls, turnEnd] = [0, performance.now() + TURN_MS];
  }
}

/** It uses callbacks, since promises would take more time than the calls themselves. */
function statOnThreads(folder: string, listed: Dirent[], found: Found): Promise<void> {
  let [started, ended] = [0, 0];
  return new Promise((resolve, reject) => {
    const next = (): void => {
      const name = listed[started++]?.name;
      if (name === undefined) {
        if (ended === listed.length) resolve();
        return;
      }
      stat(`${folder}/${name}`, (error, stats) => {
        if (!error) found.set(name, entryOf(name, stats));
        else if (!['ENOENT', 'ENOTDIR'].includes(errorCodeOf(error) ?? ''))
          return reject(new StorageError('look at', `${folder}/${name}`, error));
        ended++;
        next();
      });
    };
    for (let lane = 0; lane < Math.min(AT_ONCE, listed.length || 1); lane++) next();
  });
}

export function entryOf(name: string, stats: Stats): StorageEntry {
  return { name, isFolder: stats.isDirectory(), size: stats.size, modifiedMs: stats.mtimeMs };
}
