import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { SILENT } from './logger.ts';

const ROOT = join(import.meta.dirname, '../..');
const MIGRATIONS = join(ROOT, 'prisma/migrations');

/** Gives a data folder the migrated database that its first start would make, which takes seconds each time. */
export async function putEmptyDatabaseIn(dataFolder: string): Promise<void> {
  const cached = join(ROOT, 'node_modules/.cache', `empty-database-${fingerprint()}`);
  if (!existsSync(cached)) await create(cached);
  mkdirSync(dataFolder, { mode: 0o700 });
  cpSync(join(cached, 'database'), join(dataFolder, 'database'), { recursive: true });
}

/** Starts the embedded database of a data folder, and connects to it. */
export async function openDatabaseIn(dataFolder: string) {
  const { startEmbeddedDatabase } = await import('@laketender/store/embedded/embedded-database');
  const { Store } = await import('@laketender/store/store');
  const database = await startEmbeddedDatabase(join(ROOT, 'dist/database-process.js'), dataFolder);
  const store = await Store.open({ databaseUrl: database.url, migrationsFolder: MIGRATIONS, log: SILENT });
  return { store, close: () => store.close().then(database.stop) };
}

function fingerprint(): string {
  const migrations = readdirSync(MIGRATIONS).filter((name) => /^\d/.test(name));
  const files = [
    join(ROOT, 'package-lock.json'),
    ...migrations.map((name) => join(MIGRATIONS, name, 'migration.sql')),
  ];
  return files.reduce((hash, file) => hash.update(readFileSync(file)), createHash('md5')).digest('hex');
}

async function create(folder: string): Promise<void> {
  mkdirSync(join(folder, '..'), { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  await (await openDatabaseIn(draft)).close();
  try {
    renameSync(draft, folder);
  } catch (error) {
    // Another test file has come first.
    if (!existsSync(folder)) throw error;
    rmSync(draft, { recursive: true });
  }
}
