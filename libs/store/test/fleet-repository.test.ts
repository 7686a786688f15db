import type { Store } from '@laketender/store/store';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { addJob, addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';

let store: Store;
let close: () => Promise<void>;

beforeAll(async () => void ({ store, close } = await openEmbeddedStore()));
beforeEach(async () => void (await databaseOf(store).table.deleteMany()));
afterAll(() => close());

function tableOf(bytes: number, { schedule = {}, ...settings } = {}): Promise<string> {
  const summary = { baseFiles: 1, logFiles: 2, supersededBytes: 5 };
  const observation = { summary, bytes, logBytes: bytes / 2, smallFiles: 3 };
  return addTable(store, { observation, schedule: { logBytes: bytes / 2, ...schedule }, ...settings });
}

it('keeps the totals exact through inserts, updates, cascades, rollbacks and merges', async () => {
  const db = databaseOf(store);
  const first = await tableOf(100, { owner: 'ads', schedule: { health: 'healthy', rank: 1 } });
  const second = await tableOf(20, { owner: 'risk', profile: 'etl' });
  const gone = await tableOf(4000, { owner: 'ads', paused: true });
  const job = await addJob(store, { tableId: first, service: 'compaction', state: 'queued' });
  await addJob(store, { tableId: gone, service: 'cleaning' });
  await store.totals.merge();

  await db.table.update({ where: { id: first }, data: { pool: 'night', paused: true } });
  await db.tableObservation.updateMany({ where: { tableId: second }, data: { bytes: 30, error: 'Gone.' } });
  await db.tableSchedule.updateMany({
    where: { tableId: second },
    data: { health: 'critical', missesObjective: true },
  });
  await db.job.update({ where: { id: job }, data: { state: 'failed' } });
  await store.tables.unregister(gone);
  const rolledBack = store.transaction(async (tx) => {
    await tx.tables.unregister(first);
    throw new Error('Rolled back.');
  });
  await expect(rolledBack).rejects.toThrow('Rolled back.');

  const expectTotals = async (teams?: string[]): Promise<void> => {
    expect(await store.fleet.totals(teams)).toEqual({
      total: 2,
      byHealth: { healthy: 1, observed: 0, warning: 0, critical: 1 },
      missingObjective: 1,
      unreadable: 1,
      paused: 1,
      bytes: 130,
      logBytes: 60,
      smallFiles: 6,
    });
    const { byKey } = await store.totals.of(['tables', 'jobs'], teams);
    expect(Object.fromEntries(byKey('profile'))).toEqual({ olap: 1, etl: 1 });
    expect(Object.fromEntries(byKey('jobs'))).toEqual({ failed: 1 });
    expect([...(await store.fleet.poolLoads(teams, []))]).toMatchObject([
      ['default', { tables: 1, inLine: 0 }],
      ['night', { tables: 1, inLine: 1 }],
    ]);
  };
  await expectTotals();
  await expectTotals(['ads', 'risk']);
  expect(await store.fleet.totals(['risk'])).toMatchObject({ total: 1, paused: 0, bytes: 30 });

  await store.totals.merge();
  await expectTotals();
  const rows = () => db.$queryRaw`SELECT name, key, amount::float8 FROM fleet_totals ORDER BY 1, 2`;
  const merged = await rows();
  await db.$executeRaw`CALL recount_fleet_totals()`;
  expect(await rows()).toEqual(merged);

  await store.samples.recordFleet(new Date());
  expect(await db.fleetSample.findFirst()).toMatchObject({
    ...{ tables: 2, files: 6, bytes: 130, logFiles: 4, logBytes: 60, smallFiles: 6, supersededBytes: 10 },
  });
});

it('ranks the tables that need attention by health, then by a missed objective, then by backlog', async () => {
  const ids = [
    await tableOf(2, { schedule: { health: 'critical' } }),
    await tableOf(4, { schedule: { health: 'warning', missesObjective: true } }),
    await tableOf(8, { schedule: { health: 'warning' } }),
    await tableOf(6, { schedule: { health: 'warning' } }),
  ];
  await tableOf(99, { schedule: { health: 'observed' } });
  expect((await store.fleet.needingAttention(undefined, 9)).map(({ table }) => table.id)).toEqual(ids);
});

it('finds any part of a name, in any case, however short', async () => {
  const names = ['Sales_EU', 'sales-eu', 'abcab', 'bca', '100% 🍎🍏', 'Übersicht'];
  for (const name of names) await addTable(store, { name });
  const found = async (search: string): Promise<string[]> =>
    (await store.tables.list({ filter: { search }, sort: 'size', order: 'desc', limit: 9 }))
      .map(({ name }) => name)
      .sort();
  for (const search of ['ALES', 's_e', 'eu', 'b', 'bcab', 'cabc', '0% ', '🍎🍏', ' 🍎🍏', 'Übers', '\\'])
    expect(await found(search)).toEqual(
      names.filter((name) => name.toLowerCase().includes(search.toLowerCase())).sort(),
    );
});
