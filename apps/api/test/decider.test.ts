import { HOUR, MINUTE } from '@laketender/common/durations';
import type { Facts } from '@laketender/contracts/facts';
import { NO_WRITER_SIGNS } from '@laketender/contracts/writer-profile';
import type { Store } from '@laketender/store/store';
import { afterAll, beforeAll, beforeEach, expect, it, vi } from 'vitest';
import { addJob, addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';
import { ProfilesService } from '../src/profiles/profiles.service.ts';
import { Decider } from '../src/scheduler/decider.ts';
import { Dispatcher } from '../src/scheduler/dispatcher.ts';
import { Situations } from '../src/scheduler/situations.ts';

let store: Store;
let close: () => Promise<void>;
let situations: Situations;
let decider: Decider;
const log = vi.fn();

beforeAll(async () => {
  ({ store, close } = await openEmbeddedStore());
  const profiles = new ProfilesService(store);
  await profiles.storeBuiltIn();
  situations = new Situations(store, profiles);
  decider = new Decider(store, situations, { log: { warn: log } });
});
beforeEach(async () => void (await databaseOf(store).table.deleteMany()));
afterAll(() => close());

const ago = (ms: number): Date => new Date(Date.now() - ms);
const rowOf = (id: string) => databaseOf(store).tableSchedule.findFirstOrThrow({ where: { tableId: id } });

function tableWith(logFiles: number, { observation = {}, ...columns } = {}): Promise<string> {
  const facts: Facts = {
    ...{ type: 'MERGE_ON_READ', tableVersion: 9, writerSigns: NO_WRITER_SIGNS, pending: [] },
    writes: { completed: 1, oldest: [], lastAt: null, recordsPerSecond: null, amplification: null },
    backlog: {
      fileGroups: 1,
      baseBytes: 1,
      logFiles,
      logBytes: logFiles,
      deltaCommits: 0,
      oldestLogAt: null,
    },
    ...{ crowded: [], superseded: [], oldestPartitionAt: null, metadataDeltaCommits: null, runByOthers: {} },
  };
  return addTable(store, {
    observation: { facts, ...observation },
    lock: { provider: 'none' },
    managedSince: ago(HOUR),
    schedule: { nextDecisionAt: ago(HOUR) },
    diagnosis: { create: { quickCheckAt: ago(0) } },
    ...columns,
  });
}

it('keeps each table of a round its own decision, and goes on past one that it cannot understand', async () => {
  const [quiet, due, broken] = [
    await tableWith(0),
    await tableWith(1),
    await tableWith(1, { observation: { facts: {} } }),
  ];
  await addJob(store, { tableId: due, service: 'compaction', finishedAt: ago(2 * HOUR) });
  const last = await addJob(store, { tableId: due, service: 'archival', finishedAt: ago(HOUR) });
  await addJob(store, { tableId: due, service: 'cleaning', finishedAt: ago(HOUR), dryRun: true });
  const startedAt = Date.now();
  expect(await decider.round()).toBe(false);

  const { nextDecisionAt, ...row } = await rowOf(quiet);
  expect(row).toMatchObject({ health: 'healthy', rank: null, nextJob: null, eventDue: true });
  expect(nextDecisionAt.getTime()).toBeGreaterThanOrEqual(startedAt + 29 * MINUTE);
  expect(nextDecisionAt.getTime()).toBeLessThanOrEqual(Date.now() + HOUR + MINUTE);
  expect(await rowOf(due)).toMatchObject({
    rank: expect.any(Number),
    nextJob: { request: { service: 'compaction' }, after: last },
  });
  expect(await databaseOf(store).decision.findMany({ where: { state: 'due' } })).toMatchObject([
    { tableId: due, service: 'compaction' },
  ]);
  expect((await rowOf(broken)).nextDecisionAt.getTime()).toBeGreaterThan(startedAt);
  expect(log.mock.calls).toEqual([
    [expect.stringContaining(`Cannot decide for ${(await rowOf(broken)).name}`)],
  ]);
});

it('drops a decision about a table that changed while it was made', async () => {
  const [changed, same] = [await tableWith(1), await tableWith(1)];
  const gather = situations.underCurrentSettings.bind(situations);
  vi.spyOn(situations, 'underCurrentSettings').mockImplementationOnce(async (...given) => {
    await databaseOf(store).table.update({ where: { id: changed }, data: { paused: true } });
    await store.schedules.requestDecision(changed);
    return gather(...given);
  });
  await decider.round();
  expect(await rowOf(changed)).toMatchObject({ rank: null });
  expect(await store.schedules.dueForDecision(10)).toEqual([changed]);
  expect(await databaseOf(store).decision.count({ where: { tableId: changed } })).toBe(0);
  expect((await rowOf(same)).rank).not.toBeNull();

  await decider.round();
  expect(
    await databaseOf(store).decision.findMany({ where: { tableId: changed, service: 'compaction' } }),
  ).toMatchObject([{ state: 'waiting', reason: expect.stringContaining('paused') }]);
});

it('heeds a job of a service that is not in need, while it runs and until the observation that follows it', async () => {
  const [busy, stale] = [
    await tableWith(1),
    await tableWith(1, { observation: { observedAt: ago(2 * MINUTE) } }),
  ];
  await addJob(store, { tableId: busy, service: 'restore', state: 'running' });
  await addJob(store, { tableId: stale, service: 'cleaning', finishedAt: ago(MINUTE) });
  await addJob(store, { tableId: stale, service: 'archival', finishedAt: ago(HOUR) });
  await decider.round();
  expect(await databaseOf(store).decision.findMany({ where: { service: 'compaction' } })).toMatchObject([
    { tableId: busy, state: 'waiting', reason: expect.stringContaining("The table's restore comes first.") },
  ]);
  expect(await rowOf(stale)).toMatchObject({ rank: null, decisions: [] });
});

it('counts the bytes of the last day against a budget', async () => {
  const tableId = await tableWith(1, { overrides: { scheduling: { bytesPerDay: 2 ** 30 } } });
  const result = { receipt: { before: { bytes: 2 ** 30 } } };
  await addJob(store, { tableId, service: 'clustering', finishedAt: ago(HOUR), result });
  await decider.round();
  expect(await databaseOf(store).decision.findMany({ where: { service: 'compaction' } })).toMatchObject([
    { state: 'waiting', reason: expect.stringContaining('1 GiB were read') },
  ]);
});

it('queues work in each pool that has a line', async () => {
  for (const pool of ['a', 'a', 'b', 'c', 'd']) await tableWith(pool === 'c' ? 0 : 1, { pool });
  await decider.round();
  await new Dispatcher(store).round();
  const jobs = await databaseOf(store).job.findMany({ orderBy: { pool: 'asc' } });
  expect(jobs.map(({ pool }) => pool)).toEqual(['a', 'a', 'b', 'd']);
});

it('decides in one round for more tables than a batch holds', async () => {
  const ids = [];
  for (let n = 0; n < 260; n++) ids.push(await tableWith(0));
  expect(await decider.round()).toBe(false);
  const decided = await databaseOf(store).decision.findMany({ where: { service: 'compaction' } });
  expect(decided.map(({ tableId }) => tableId).sort()).toEqual(ids.sort());
});
