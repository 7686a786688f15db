import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { expect, it } from 'vitest';
import { readRows } from '../../../testing/rows.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { BY_COUNT, liveTable } from '../../../testing/service/due-table.ts';
import { eventually } from '../../../testing/service/program.ts';
import { expirePartitions } from '../../../testing/services.ts';

const service = Deployment.forThisFile();

const jobsOf = (table) => service.api.all(`/jobs?table=${table.id}`);
const decisionOf = async (table, wanted) =>
  (await service.api.all(`/tables/${table.id}/decisions`)).find(({ service }) => service === wanted);
const patch = (table, change) => service.api.expecting(200, 'PATCH', `/tables/${table.id}`, change);
const save = (name, body, status = 200) => service.api.expecting(status, 'PUT', `/profiles/${name}`, body);
const served = (table, count) =>
  eventually(async () => {
    const jobs = await jobsOf(table);
    expect(jobs.map(({ state }) => state)).toEqual(Array(count).fill('succeeded'));
    return jobs.reverse();
  });

it('explains why it waits, previews a switch of profile, and acts on it', async () => {
  const { path } = liveTable(service, 3);
  const table = await service.api.register({ path, lock: NO_LOCK, profile: 'etl', overrides: BY_COUNT });
  expect(await decisionOf(table, 'compaction')).toMatchObject({
    state: 'not-needed',
    next: expect.stringMatching(/^17 more delta commits/),
  });

  expect(
    await service.api.expecting(200, 'POST', `/tables/${table.id}/preview`, { profile: 'olap' }),
  ).toMatchObject({
    changes: [{ before: { state: 'not-needed' }, after: { service: 'compaction', state: 'due' } }],
    rewrittenBytes: { before: 0, after: table.observation.logBytes },
  });
  expect(await jobsOf(table)).toEqual([]);

  await patch(table, { profile: 'olap' });
  expect(await served(table, 1)).toMatchObject([
    { requestedBy: 'the scheduler', request: { strategy: 'newest-partitions' } },
  ]);
  await eventually(async () => {
    const history = await service.api.all(`/tables/${table.id}/decisions/history`, 3);
    const [last, ...earlier] = history.filter((each) => each.service === 'compaction');
    expect(last.state).toBe('not-needed');
    expect(earlier).toContainEqual(
      expect.objectContaining({ state: 'due', reason: expect.stringContaining('3 delta commits (limit 3)') }),
    );
  });
});

it('takes a neglected table through every service that it needs, and comes to rest', async () => {
  const path = service.copyOf('v9_mor_backlog');
  // What this replaces is past retention as soon as one commit follows.
  await expirePartitions(path, { lock: NO_LOCK, timezone: 'UTC', olderThanDays: 1e-6, partitions: ['emea'] });
  const rows = await readRows(path);
  const overrides = {
    clustering: { minSmallFiles: 2, quietMinutes: 0 },
    cleaning: { keepCommits: 1, keepHours: 0, everyMinutes: 0 },
    compaction: { deltaCommits: 1 },
    archival: { keepMin: 3, keepMax: 5 },
  };
  const table = await service.api.register({
    path,
    lock: NO_LOCK,
    profile: 'olap',
    overrides,
    writer: { timezone: 'UTC' },
  });

  const done = await eventually(async () => {
    const decisions = await service.api.all(`/tables/${table.id}/decisions`);
    expect(decisions.filter(({ state }) => !['off', 'not-needed'].includes(state))).toEqual([]);
    return (await jobsOf(table)).filter(({ state }) => state === 'succeeded').reverse();
  });

  expect(done[0].service).toBe('compaction');
  expect(new Set(done.map((job) => job.service))).toEqual(
    new Set(['compaction', 'clustering', 'cleaning', 'archival']),
  );
  expect(await readRows(path)).toEqual(rows);
  await eventually(async () =>
    expect(await service.api.get(`/tables/${table.id}`)).toMatchObject({ health: 'healthy' }),
  );
});

it('versions a profile, applies each version to its tables, and says where values come from', async () => {
  const counted = (deltaCommits) => ({
    settings: { ...BY_COUNT, compaction: { ...BY_COUNT.compaction, deltaCommits } },
  });
  await save('mine', counted(2));
  await save('mine', { ...counted(9), ifVersion: 0 }, 409);
  expect(await save('mine', { ...counted(9), ifVersion: 1 })).toMatchObject({ version: 2, builtIn: false });
  expect(await save('mine', counted(9))).toMatchObject({ version: 2 });
  const overrides = { archival: { keepMin: 25 } };
  const table = await service.api.register({
    path: liveTable(service, 2).path,
    lock: NO_LOCK,
    profile: 'mine',
    overrides,
  });

  expect((await service.api.get(`/tables/${table.id}/settings`)).settings).toEqual(
    expect.arrayContaining([
      { key: 'compaction.deltaCommits', value: 9, source: 'profile', profile: 'mine' },
      { key: 'archival.keepMin', value: 25, source: 'override', profile: null },
      { key: 'archival.keepMax', value: 30, source: 'default', profile: null },
    ]),
  );
  expect(await service.api.expecting(200, 'POST', '/profiles/mine/preview', counted(2))).toMatchObject({
    tables: 1,
    changedTables: 1,
  });
  expect((await save('mine', { settings: { archival: { keepMax: 22 } } }, 422)).detail).toContain(table.name);
  await service.api.expecting(409, 'DELETE', '/profiles/mine');
  expect(await jobsOf(table)).toEqual([]);

  await service.api.expecting(200, 'POST', '/profiles/mine/revert', { version: 1 });
  await served(table, 1);
  const versions = await service.api.all('/profiles/mine/versions', 2);
  expect(versions.map(({ version, value }) => [version, value.settings.compaction.deltaCommits])).toEqual([
    [3, 2],
    [2, 9],
    [1, 2],
  ]);

  await patch(table, { profile: 'observe', overrides: {} });
  await service.api.expecting(204, 'DELETE', '/profiles/mine');
  expect(
    (await service.api.expecting(422, 'POST', `/tables/${table.id}/revert`, { version: 1 })).detail,
  ).toMatch(/No profile is named "mine"/);
  await save('observe', counted(1), 409);
});

it('switches profile in a window, and reverts a table', async () => {
  const table = await service.api.register({ path: liveTable(service, 1).path });
  await patch(table, { switches: [{ profile: 'etl', window: { from: '03:00', to: '03:00' } }] });
  expect(await service.api.get(`/tables/${table.id}/settings`)).toMatchObject({ profile: 'etl' });
  expect(await decisionOf(table, 'compaction')).toMatchObject({ state: 'waiting', next: 'A declared lock.' });
  expect(await service.api.all(`/tables/${table.id}/findings`)).toMatchObject([{ rule: 'no-lock' }]);
  expect((await service.api.get('/profiles/etl')).builtIn).toBe(true);

  await service.api.expecting(200, 'POST', `/tables/${table.id}/revert`, { version: 1 });
  expect(await service.api.get(`/tables/${table.id}/settings`)).toMatchObject({ profile: 'observe' });
  expect(await service.api.all(`/tables/${table.id}/versions`)).toMatchObject([
    { version: 3 },
    { version: 2 },
    { version: 1 },
  ]);
});

it("holds a clean that someone asks for at a consumer's checkpoint, until it expires", async () => {
  const path = service.copyOf('v6_mor_no_mdt');
  const table = await service.api.register({ path, lock: NO_LOCK });
  const run = async (request) => service.api.finished(await service.api.submit(table, request));
  const [{ time: instant }] = (await inspectTable(await openTable(path))).timeline;
  const hold = (expiresInHours) =>
    service.api.expecting(200, 'PUT', `/tables/${table.id}/consumers/a%2Fb`, { instant, expiresInHours });
  await run({ service: 'compaction' });

  await hold(1);
  expect(await run({ service: 'cleaning', keepVersions: 1 })).toMatchObject({ state: 'skipped' });
  expect(await run({ service: 'archival', keepMin: 2, keepMax: 2 })).toMatchObject({
    state: 'skipped',
    reason: expect.stringContaining('a consumer'),
  });
  await hold(1e-9);
  expect(await run({ service: 'cleaning', keepVersions: 1 })).toMatchObject({ state: 'succeeded' });
  expect(await service.api.all(`/tables/${table.id}/consumers`)).toMatchObject([
    { name: 'a/b', expired: true },
  ]);
});

it('tells a consumer that a restore has undone what it read, and takes no checkpoint in the future', async () => {
  const path = service.copyOf('v9_mor_restored');
  const table = await service.api.register({ path, lock: NO_LOCK });
  const { timeline } = await inspectTable(await openTable(path));
  const { time } = timeline.find(({ action }) => action === 'restore');
  const hold = (instant, status = 200) =>
    service.api.expecting(status, 'PUT', `/tables/${table.id}/consumers/billing`, { instant });

  expect(await hold(timeline[0].time)).toMatchObject({ problem: null });
  await hold('20990101000000000', 422);
  await hold(instantTimeOf(wallTimeOf(time) - 1));
  expect(await service.api.all(`/tables/${table.id}/consumers`)).toMatchObject([
    { problem: expect.stringContaining(`The restore ${time} has undone`) },
  ]);
});

it('keeps a queue short, and lets a high priority pass the rest of the line', async () => {
  const add = (priority) =>
    service.api.register({
      path: liveTable(service, 3).path,
      lock: NO_LOCK,
      pool: 'idle',
      profile: 'olap',
      overrides: { ...BY_COUNT, scheduling: { priority } },
    });
  for (let n = 0; n < 9; n++) await add('low');
  const lineOf = async () =>
    (await service.api.get('/upcoming?pool=idle')).items.map(({ table }) => table.id);
  await eventually(async () => {
    expect((await service.api.all('/jobs?state=queued')).filter(({ pool }) => pool === 'idle')).toHaveLength(
      8,
    );
    expect(await lineOf()).toHaveLength(1);
  });

  const urgent = await add('high');

  await eventually(async () => expect(await lineOf()).toEqual([urgent.id, expect.any(String)]));
  expect((await decisionOf(urgent, 'compaction')).next).toBe(
    'Its turn. It is number 1 in line for the pool idle.',
  );
});
