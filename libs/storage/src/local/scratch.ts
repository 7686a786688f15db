import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { errorCodeOf } from '@laketender/common/errors';
import type { Staging } from '../storage.ts';
import { StorageError } from '../storage-error.ts';

const PREFIX = `laketender-scratch-${hostname().replace(/\W/g, '_')}-`;
let swept: Promise<void> | undefined;

/** Creates a private folder for staged files and spills, under `TMPDIR`. The caller removes it. */
export async function makeScratchFolder(): Promise<string> {
  try {
    await (swept ??= removeFoldersOfDeadProcesses());
    return await mkdtemp(join(tmpdir(), `${PREFIX}${process.pid}-`));
  } catch (error) {
    swept = undefined;
    throw new StorageError('create a scratch folder in', tmpdir(), error);
  }
}

async function removeFoldersOfDeadProcesses(): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    const pid = name.startsWith(PREFIX) ? Number(/^(\d+)-\w+$/.exec(name.slice(PREFIX.length))?.[1]) : NaN;
    if (!(pid > 0) || isRunning(pid)) continue;
    await rm(join(tmpdir(), name), { recursive: true, force: true }).catch((error: unknown) => {
      // Another user's leftovers are theirs to remove.
      if (!['EACCES', 'EPERM'].includes(errorCodeOf(error) ?? '')) throw error;
    });
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCodeOf(error) !== 'ESRCH';
  }
}

/** Opens a staging folder for a storage that is not this machine's disk. */
export async function openScratchStaging(): Promise<Staging> {
  const folder = await makeScratchFolder();
  return { folder, close: () => rm(folder, { recursive: true, force: true }) };
}
