import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Prisma, PrismaClient } from '@laketender/store/generated/client';
import type { Store } from '@laketender/store/store';
import { openDatabaseIn, putEmptyDatabaseIn } from './empty-database.ts';

/** A migrated database with no server around it, so that nothing changes but by the test. */
export async function openEmbeddedStore(): Promise<{ store: Store; close: () => Promise<void> }> {
  const folder = mkdtempSync(join(tmpdir(), 'laketender-store-'));
  await putEmptyDatabaseIn(join(folder, 'data'));
  const { store, close: closeDatabase } = await openDatabaseIn(join(folder, 'data'));
  const close = async (): Promise<void> => {
    await closeDatabase();
    rmSync(folder, { recursive: true, force: true });
  };
  return { store, close };
}

/** The store's own Prisma client, for a test that sets up or inspects rows behind the repositories. */
export function databaseOf(store: Store): PrismaClient {
  return Reflect.get(store, 'db') as PrismaClient;
}

export async function addTable(
  store: Store,
  { observation = {}, schedule = {}, ...settings } = {},
): Promise<string> {
  const name = crypto.randomUUID();
  const { id } = await databaseOf(store).table.create({
    data: {
      name,
      path: `/${name}`,
      profile: 'olap',
      pool: 'default',
      writer: {},
      ...settings,
      observation: { create: { summary: {}, observedAt: new Date(), ...observation } },
      schedule: { create: schedule },
    },
  });
  return id;
}

export async function addJob(
  store: Store,
  columns: Pick<Prisma.JobCreateManyInput, 'tableId' | 'service'> & Partial<Prisma.JobCreateManyInput>,
): Promise<string> {
  const data = { dryRun: false, request: {}, pool: 'default', requestedBy: 'a test', reason: 'Because.' };
  return (await databaseOf(store).job.create({ data: { ...data, state: 'succeeded', ...columns } })).id;
}
