import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { syncToDisk } from '@laketender/store/embedded/sync-to-disk';
import { UnreadableSecretError } from '@laketender/store/encryption/keyring';
import { SettingError } from './setting-error.ts';
import { secretKeys } from './variable-types.ts';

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

/**
 * Calls `open` with the keys in the data folder, and generates one if there is none. The caller must hold the
 * folder's lock, so that two processes cannot each generate a key.
 */
export async function withKeptSecretKeys<T>(
  folder: string,
  open: (keys: string[]) => Promise<T>,
): Promise<T> {
  const [name, fresh] = ['secret-key', randomBytes(32).toString('hex')];
  const file = join(folder, name);
  const kept = await keptSecret(folder, name, fresh);
  const { data: keys, error } = secretKeys.safeParse(kept);
  if (error) throw new SettingError(`${file}: ${error.issues[0]?.message}`);
  return open(keys).catch(async (error: Error) => {
    if (kept !== fresh || !(error.cause instanceof UnreadableSecretError)) throw error;
    await rm(file);
    throw new SettingError(
      `The database has encrypted secrets, but ${file} is missing and LAKETENDER_SECRET_KEY is not set. ` +
        'Restore the file, or set the variable. If the key is lost, see docs/guides/encryption.md.',
      { cause: error },
    );
  });
}

/**
 * Reads a secret from a file in the data folder. The first call stores `fresh`, readable only by its owner.
 */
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
