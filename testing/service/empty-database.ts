import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const MODULES = join(import.meta.dirname, '../../node_modules');

/** Gives a data folder the empty database that its first start would make, which takes seconds each time. */
export async function putEmptyDatabaseIn(dataFolder: string): Promise<void> {
  const { version } = JSON.parse(readFileSync(join(MODULES, '@electric-sql/pglite/package.json'), 'utf8'));
  const kept = join(MODULES, '.cache', `empty-database-${version}`);
  if (!existsSync(kept)) await create(kept);
  mkdirSync(dataFolder, { mode: 0o700 });
  cpSync(kept, join(dataFolder, 'database'), { recursive: true });
}

async function create(folder: string): Promise<void> {
  const { PGlite } = await import('@electric-sql/pglite');
  mkdirSync(join(folder, '..'), { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  await (await PGlite.create(draft)).close();
  try {
    renameSync(draft, folder);
  } catch (error) {
    // Another test file has come first.
    if (!existsSync(folder)) throw error;
    rmSync(draft, { recursive: true });
  }
}
