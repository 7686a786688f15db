import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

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

/** The admin token of this data folder, which is made at the first call and readable only by its owner. */
export async function keptAdminToken(folder: string): Promise<string> {
  await createDataFolder(folder);
  const file = join(folder, 'admin-token');
  const kept = await readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return '';
    throw error;
  });
  if (kept.trim()) return kept.trim();

  const token = `lt_${randomBytes(32).toString('base64url')}`;
  await writeFile(`${file}.new`, `${token}\n`, { mode: 0o600 });
  await rename(`${file}.new`, file);
  return token;
}
