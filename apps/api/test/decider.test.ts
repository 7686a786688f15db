import { HOUR, MINUTE } from '@laketender/common/durations';
import type { Facts } from '@laketender/contracts/facts';
import type { Overrides } from '@laketender/contracts/settings';
import { NO_WRITER_SIGNS } from '@laketender/contracts/writer-profile';
import type { Store } from '@laketender/store/store';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { addJob, addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';
import { ProfilesService } from '../src/profiles/profiles.service.ts';
import { Decider } from '../src/scheduler/decider.ts';
import { Dispatcher } from '../src/scheduler/dispatcher.ts';
import { Situations } from '../src/scheduler/situations.ts';

let store: Store;
let close: () => Promise<void>;
let situations: Situations;
let decider: Decider;
let profiles: ProfilesService;
const log = vi.fn();

beforeAll(async () => {
  ({ store, close } = await openEmbeddedStore());
  profiles = new ProfilesService(store);
  await profiles.storeBuiltIn();
  situations = new Situations(store, profiles);
  decider = new Decider(store, situations, profiles, { log: { warn: log } });
});
beforeEach(async () => void (await databaseOf(store).table.deleteMany()));
afterEach(() => void vi.restoreAllMocks());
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

const ADMIN = { name: 'a test', role: 'admin' };
const RELAXED = { compaction: { logPercent: 1000 } };
const saveProfile = (name: string, settings: Overrides) =>
  profiles.save(name, { description: '', settings }, ADMIN);
const compactionOf = async (id: string) =>
  (await rowOf(id)).decisions.find(({ service }) => service === 'compaction').state;

async function pass(): Promise<void> {
  while (await decider.round());
}

/** Each write gives a row a new `xmin`. */
const rowVersions = () =>
  databaseOf(store).$queryRaw`
    SELECT xmin::text, "tableId" AS id FROM table_schedules UNION ALL SELECT xmin::text, id FROM tables
    UNION ALL SELECT xmin::text, "tableId" FROM table_observations UNION ALL SELECT xmin::text, "tableId" FROM decisions
    ORDER BY 2, 1`;

describe('after a change of a profile', () => {
  it('writes no row of a table whose decisions, findings and place in line stay as they are', async () => {
    await saveProfile('steady', {});
    const profile = 'steady';
    const ids = [
      await tableWith(0, { profile }),
      await tableWith(1, { profile }),
      await tableWith(1, { profile, lock: undefined }),
    ];
    await pass();
    expect(await Promise.all(ids.map(compactionOf))).toEqual(['not-needed', 'due', 'waiting']);
    const before = await rowVersions();
    const read = vi.spyOn(store.schedules, 'subjectsOf');

    await saveProfile('steady', { archival: { keepMax: 99 } });
    await pass();
    expect(read.mock.calls).toEqual([[ids]]);
    expect(await rowVersions()).toEqual(before);
  });

  it('has its tables follow it, also those that have it for part of the day, and no others', async () => {
    await saveProfile('shared', RELAXED);
    const switches = [{ profile: 'shared', window: { from: '00:00', to: '00:00', timezone: 'UTC' } }];
    const ids = [
      await tableWith(1, { profile: 'shared' }),
      await tableWith(1, { profile: 'observe', switches }),
    ];
    const other = await tableWith(1, { profile: 'observe' });
    await pass();
    expect(await Promise.all(ids.map(compactionOf))).toEqual(['not-needed', 'not-needed']);

    await saveProfile('shared', {});
    await pass();
    expect(await Promise.all([...ids, other].map(compactionOf))).toEqual(['due', 'due', 'off']);
    expect((await store.schedules.nextInPool('default', 9)).map(({ tableId }) => tableId).sort()).toEqual(
      ids,
    );
  });

  it('stores an earlier time for the next decision, though the decisions stay', async () => {
    await saveProfile('strict', {});
    const id = await tableWith(1, { profile: 'strict' });
    await pass();
    await saveProfile('strict', { scheduling: { graceMinutes: 2 } });
    await pass();
    expect((await rowOf(id)).nextDecisionAt.getTime()).toBeLessThan(Date.now() + 3 * MINUTE);
  });

  it('queues no job that was decided on under the old profile', async () => {
    await saveProfile('calmed', {});
    await tableWith(1, { profile: 'calmed' });
    const other = await tableWith(1);
    await pass();
    await saveProfile('calmed', RELAXED);
    await new Dispatcher(store).round();
    await pass();
    await new Dispatcher(store).round();
    expect(await databaseOf(store).job.findMany()).toMatchObject([{ tableId: other }]);
  });

  it('drops a decision that was made under the old profile', async () => {
    await saveProfile('raced', {});
    await pass();
    const id = await tableWith(1, { profile: 'raced' });
    const gather = situations.underCurrentSettings.bind(situations);
    vi.spyOn(situations, 'underCurrentSettings').mockImplementationOnce(async (...given) => {
      await saveProfile('raced', RELAXED);
      return gather(...given);
    });
    await pass();
    const history = await databaseOf(store).decision.findMany({
      where: { tableId: id, service: 'compaction' },
    });
    expect(history).toMatchObject([{ state: 'not-needed' }]);
  });

  it('begins its pass anew if it changes again meanwhile', async () => {
    await saveProfile('twice', RELAXED);
    const id = await tableWith(1, { profile: 'twice' });
    await pass();
    await saveProfile('twice', { compaction: { logPercent: 999 } });
    const gather = situations.underCurrentSettings.bind(situations);
    vi.spyOn(situations, 'underCurrentSettings').mockImplementationOnce(async (...given) => {
      await saveProfile('twice', {});
      return gather(...given);
    });
    await pass();
    expect(await compactionOf(id)).toBe('due');
  });

  it('comes back to a table whose row is written whenever the pass reads it', async () => {
    await saveProfile('written', RELAXED);
    const id = await tableWith(1, { profile: 'written' });
    await pass();
    await saveProfile('written', {});
    const gather = situations.underCurrentSettings.bind(situations);
    const spy = vi.spyOn(situations, 'underCurrentSettings').mockImplementation(async (...given) => {
      await store.schedules.observeSoon(id);
      return gather(...given);
    });
    await decider.round();
    spy.mockRestore();
    expect(await compactionOf(id)).toBe('not-needed');
    await pass();
    expect(await compactionOf(id)).toBe('due');
  });

  it('reaches every table, over several rounds and batches', async () => {
    await saveProfile('many', RELAXED);
    const ids = [];
    for (let n = 0; n < 11; n++) ids.push(await tableWith(1, { profile: 'many' }));
    const inSteps = new Decider(store, situations, profiles, { log: { warn: log } });
    inSteps.limits = { tablesPerRound: 5, tablesPerBatch: 2 };
    while (await inSteps.round());
    await saveProfile('many', {});
    await inSteps.round();
    expect(await store.schedules.upcoming(undefined, undefined, 99)).toHaveLength(5);
    while (await inSteps.round());
    const due = await databaseOf(store).decision.findMany({ where: { state: 'due' } });
    expect(due.map(({ tableId }) => tableId).sort()).toEqual(ids);
  });
});
