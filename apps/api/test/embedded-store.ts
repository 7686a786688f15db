import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startEmbeddedDatabase } from '@laketender/store/embedded/embedded-database';
import type { Prisma } from '@laketender/store/models';
import { Store } from '@laketender/store/store';

const pathOf = (name: string): string => fileURLToPath(new URL(`../../../${name}`, import.meta.url));

/** A migrated database with no server around it, so that nothing changes but by the test. */
export async function openEmbeddedStore(): Promise<{ store: Store; close: () => Promise<void> }> {
  const folder = mkdtempSync(join(tmpdir(), 'laketender-store-'));
  const database = await startEmbeddedDatabase(pathOf('dist/database-process.js'), folder);
  const migrationsFolder = pathOf('prisma/migrations');
  const store = await Store.open({ databaseUrl: database.url, migrationsFolder, log: () => undefined });
  const close = async (): Promise<void> => {
    await store.close();
    await database.stop();
    rmSync(folder, { recursive: true, force: true });
  };
  return { store, close };
}

export async function addTable(
  { db }: Store,
  columns: Partial<Prisma.TableCreateInput> = {},
): Promise<string> {
  const [name, now] = [crypto.randomUUID(), new Date()];
  const data = { name, path: `/${name}`, profile: 'olap', pool: 'default', writer: {}, observation: {} };
  return (await db.table.create({ data: { ...data, observedAt: now, nextObservationAt: now, ...columns } }))
    .id;
}

export async function addJob(
  { db }: Store,
  columns: Pick<Prisma.JobCreateManyInput, 'tableId' | 'service'> & Partial<Prisma.JobCreateManyInput>,
): Promise<string> {
  const data = { dryRun: false, request: {}, pool: 'default', requestedBy: 'a test', reason: 'Because.' };
  return (await db.job.create({ data: { ...data, state: 'succeeded', ...columns } })).id;
}
