import { randomUUID } from 'node:crypto';
import type { Store } from '@laketender/store/store';
import { LeaseRepository } from '@laketender/store/tasks/lease-repository';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';

let store: Store;
let close: () => Promise<void>;

beforeAll(async () => void ({ store, close } = await openEmbeddedStore()));
beforeEach(async () => {
  await databaseOf(store).table.deleteMany();
  await databaseOf(store).worker.deleteMany();
});
afterAll(() => close());

async function addDueTables(pool: string, count: number, minutesLate = 1): Promise<void> {
  await databaseOf(store).$executeRaw`
    WITH added AS (
      INSERT INTO tables (id, name, path, profile, pool, writer)
      SELECT md5(name)::uuid, name, name, 'olap', ${pool}, '{}'
      FROM generate_series(1, ${count}::int) AS n, concat(${pool}::text, n) AS name RETURNING *
    ), observed AS (
      INSERT INTO table_observations ("tableId", name, "observedAt", summary) SELECT id, name, now(), '{}' FROM added)
    INSERT INTO table_schedules ("tableId", name, pool, "nextObservationAt")
    SELECT id, name, pool, now() AT TIME ZONE 'UTC' - ${minutesLate}::int * interval '1 minute' FROM added`;
}

async function addWorker(pool: string, id: string = randomUUID()): Promise<string> {
  const settings = { concurrency: 1, memoryBytes: null, engine: 'auto', timeLimitSeconds: 1, querySlots: 0 };
  const state = { host: 'here', pid: 1, running: 0, load: 0, freeMemoryBytes: 0, draining: false };
  await store.workers.report({ id, pool, ...settings, ...state }, 60_000);
  return id;
}

/** The names of the tables that an observer gets, when all are due. */
async function shareOf(observer: string): Promise<string[]> {
  await databaseOf(store).tableSchedule.updateMany({ data: { nextObservationAt: new Date(0) } });
  const claim = { limit: 1000, onlyRequested: false, except: [], everyMs: 30_000, passiveProfile: 'observe' };
  return (await store.observations.claim({ observer, ...claim })).map(({ path }) => path).sort();
}

it("shares a pool's tables among its workers, and moves only the share of one that comes or goes", async () => {
  const [first, second, third] = [1, 2, 3].map((n) => `00000000-0000-4000-8000-00000000000${n}`);
  await addDueTables('main', 120);
  await addDueTables('spare', 2);
  await addWorker('main', first);
  const all = await shareOf(first);
  expect(all).toHaveLength(120);
  expect(await shareOf('')).toEqual(['spare1', 'spare2']);

  await addWorker('main', second);
  const halves = [await shareOf(first), await shareOf(second)];
  expect(halves.flat().sort()).toEqual(all);
  for (const half of halves) expect(half.length).toBeGreaterThan(45);

  await addWorker('main', third);
  const taken = await shareOf(third);
  expect(taken.length).toBeGreaterThan(25);
  expect([await shareOf(first), await shareOf(second)]).toEqual(
    halves.map((half) => half.filter((name) => !taken.includes(name))),
  );

  await store.workers.setDraining(third, true);
  expect([await shareOf(first), await shareOf(second), await shareOf(third)]).toEqual([...halves, []]);
  await databaseOf(store).worker.update({ where: { id: second }, data: { seenAt: new Date(0) } });
  expect(await shareOf(first)).toEqual(all);
});

it("wakes the observers of other pools while one pool's worker is far behind", async () => {
  await addDueTables('behind', 1001, 10);
  await addDueTables('small', 1);
  await addDueTables('unserved', 1);
  const workers = [await addWorker('behind'), await addWorker('small')];
  await addWorker('empty');
  const kinds = [{ kind: 'observation' }, { kind: 'unserved-observation' }] as const;
  const due = await new LeaseRepository(databaseOf(store)).findDue([...kinds], 0, 100);
  expect(due.map(({ target }) => target).sort()).toEqual(['', ...workers].sort());
});
