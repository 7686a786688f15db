import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { syncToDisk } from '@laketender/store';
import { parseSecretKeys } from './secret-key.ts';

export async function createDataFolder(folder: string): Promise<void> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await access(folder, constants.W_OK);
  } catch (cause) {
    const why =
      (cause as NodeJS.ErrnoException).code === 'EEXIST' ? 'it is a file' : (cause as Error).message;
    throw new Error(`Cannot use ${folder} as the data folder: ${why}. Pass another --data-dir.`, { cause });
  }
}

export function keptAdminToken(folder: string): Promise<string> {
  return keptSecret(folder, 'admin-token', `lt_${randomBytes(32).toString('base64url')}`);
}

/** Call it with the folder's lock held, so that two starts cannot each make a key. */
export async function keptSecretKeys(folder: string): Promise<string[]> {
  const name = 'secret-key';
  return parseSecretKeys(await keptSecret(folder, name, randomBytes(32).toString('hex')), join(folder, name));
}

/** The text of a file in the data folder. The first call stores `fresh` there, readable only by its owner. */
async function keptSecret(folder: string, name: string, fresh: string): Promise<string> {
  await createDataFolder(folder);
  const file = join(folder, name);
  const kept = await readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return '';
    throw error;
  });
  if (kept.trim()) return kept.trim();

  await writeFile(`${file}.new`, `${fresh}\n`, { mode: 0o600 });
  syncToDisk(`${file}.new`);
  await rename(`${file}.new`, file);
  syncToDisk(folder);
  return fresh;
}
