import { readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { tableSchema, type Table } from '@laketender/contracts/tables';
import { savepointSchema, type Instant } from '@laketender/contracts/timeline';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { copyOfTable, scratchFolder } from '../../../testing/tables.ts';

const service = Deployment.forThisFile();

const refusalOf = async (body: object) => (await service.api.send('POST', '/tables', body)).body;
const problem = (status: number, detail: string) => ({ status, detail: expect.stringContaining(detail) });

it('registers a table under its own name, to be observed only', async () => {
  const path = service.copyOf('v8_mor_pending');
  const table = tableSchema.parse(await service.api.expecting(201, 'POST', '/tables', { path }));
  expect(table).toMatchObject({
    name: 'v8_mor_pending',
    path,
    profile: 'observe',
    lock: null,
    paused: false,
  });
  expect(table.observation).toMatchObject({ type: 'MERGE_ON_READ', tableVersion: 8, fileGroups: 4 });
  expect(table.observation.pendingCompactions).toHaveLength(1);
  expect(Math.abs(Date.parse(table.createdAt) - Date.now())).toBeLessThan(3_600_000);

  const asked = await service.api.send('POST', `/tables/${table.id}/jobs`, { service: 'compaction' });
  expect(asked.body).toMatchObject(problem(409, 'No lock is declared'));
});

it('refuses a second table of the same name, and the same table by another path', async () => {
  const { path, name } = await service.api.register({ path: service.copyOf('v6_mor_no_mdt') });
  symlinkSync(path, `${path}-link`);
  for (const again of [`${path}-link`, `${path}/`, pathToFileURL(path).href]) {
    expect(await refusalOf({ path: again })).toMatchObject(problem(409, `already registered as "${name}"`));
  }
  expect(await refusalOf({ path: service.copyOf('v6_mor_no_mdt'), name })).toMatchObject(
    problem(409, 'already named'),
  );
});

it('pages through the timeline and the file slices without a gap or a repeat', async () => {
  const { id, path } = await service.api.register({ path: service.copyOf('v9_mor_backlog') });
  const { timeline, fileSlices } = await inspectTable(await openTable(path));
  expect(await service.api.all(`/tables/${id}/timeline`, 2)).toMatchObject(timeline);
  expect(await service.api.all(`/tables/${id}/timeline?order=desc`, 2)).toMatchObject(timeline.toReversed());
  const slices = await service.api.all(`/tables/${id}/file-slices`, 4);
  expect(slices).toHaveLength(fileSlices.length);
  expect(slices).toEqual(expect.arrayContaining(fileSlices));
});

it.each(['v6_mor_archived', 'v9_mor_archived'])(
  'pages through the archived instants of %s, both ways',
  async (name) => {
    const { id, path } = await service.api.register({ path: service.copyOf(name) });
    const archived = (await readArchivedInstants(await openTable(path))).map((each) => ({
      ...each,
      state: 'completed',
    }));
    expect(archived.length).toBeGreaterThan(2);
    expect(await service.api.all<Instant>(`/tables/${id}/archived-instants`, 2)).toMatchObject(archived);
    expect(await service.api.all(`/tables/${id}/archived-instants?order=desc`, 2)).toMatchObject(
      archived.toReversed(),
    );
  },
);

it('lists a savepoint that Hudi made, with no lock declared', async () => {
  const { id, observation } = await service.api.register({ path: service.copyOf('v9_cow_small_files') });
  const savepoints = await service.api.all(`/tables/${id}/savepoints`);
  expect(savepoints.map((each) => savepointSchema.parse(each).instant)).toEqual(observation.savepoints);
  expect(savepoints).toHaveLength(1);
});

it('keeps a name as text, in storage, paging and search', async () => {
  const names = ['odd 100%', "odd '); DROP TABLE jobs; --", 'odd <b>جدول</b>'];
  for (const name of names) await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), name });
  const found = async (search: string) =>
    (await service.api.all<Table>(`/tables?search=${encodeURIComponent(search)}`, 1)).map(({ name }) => name);
  expect((await found('ODD ')).sort()).toEqual(names.toSorted());
  expect(await found('%')).toEqual(['odd 100%']);
});

it('changes only the settings that a PATCH names', async () => {
  const { id } = await service.api.register({ path: service.copyOf('v9_mor_backlog'), lock: NO_LOCK });
  const patch = (change: object) => service.api.expecting<Table>(200, 'PATCH', `/tables/${id}`, change);
  expect(await patch({ profile: 'etl' })).toMatchObject({ profile: 'etl', lock: NO_LOCK, paused: false });
  expect(await patch({ paused: true })).toMatchObject({ profile: 'etl', paused: true });
  const asked = await service.api.send('POST', `/tables/${id}/jobs`, { service: 'compaction' });
  expect(asked.body).toMatchObject(problem(409, 'paused'));
  expect(await patch({ lock: null })).toMatchObject({ lock: null, paused: true });
});

it('changes nothing when a part of a PATCH is refused', async () => {
  const taken = await service.api.register({ path: service.copyOf('v6_mor_no_mdt') });
  const { id, name } = await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), profile: 'olap' });

  await service.api.expecting(409, 'PATCH', `/tables/${id}`, { name: taken.name, profile: 'etl' });

  expect(await service.api.get(`/tables/${id}`)).toMatchObject({ name, profile: 'olap' });
  expect(await service.api.all(`/tables/${id}/versions`)).toHaveLength(1);
});

it('unregisters a table and leaves its files', async () => {
  const { id, path } = await service.api.register({ path: service.copyOf('v6_mor_no_mdt') });
  await service.api.expecting(204, 'DELETE', `/tables/${id}`);
  expect((await service.api.send('GET', `/tables/${id}`)).body).toMatchObject(problem(404, id));
  expect(await service.api.register({ path })).toMatchObject({ path });
});

it('names what it cannot register', async () => {
  const path = service.copyOf('v9_mor_backlog');
  expect(await refusalOf({ path: service.root })).toMatchObject(problem(422, service.root));
  expect(await refusalOf({ path: 'ftp://bucket/t' })).toMatchObject(problem(422, 'ftp://'));
  expect(await refusalOf({ path: 's3a://bucket/t' })).toMatchObject(problem(403, 'LAKETENDER_TABLE_ROOTS'));
  expect(await refusalOf({ path, writer: { timezone: 'Mars/Olympus' } })).toMatchObject(
    problem(422, 'Mars/Olympus'),
  );
  for (const [lock, status, detail] of [
    [{ provider: 'etcd' }, 400, '"etcd" is not supported'],
    [{ provider: 'zookeeper' }, 400, 'servers'],
    [{ provider: 'zookeeper', servers: '127.0.0.1' }, 422, 'HOST:PORT'],
    [{ provider: 'storage' }, 422, 'only on S3, GCS and Azure'],
  ] as const) {
    expect(await refusalOf({ path, lock })).toMatchObject(problem(status, detail));
  }

  const properties = `${path}/.hoodie/hoodie.properties`;
  writeFileSync(properties, readFileSync(properties, 'utf8').replace('table.version=9', 'table.version=4'));
  expect(await refusalOf({ path })).toMatchObject(problem(422, 'version 4'));
});

it('refuses tables and locks outside the roots, through ".." and links too', async () => {
  const outside = copyOfTable('v6_mor_no_mdt');
  symlinkSync(outside, `${service.root}/exit`);
  const ways = [
    outside,
    `${outside}-absent`,
    `${service.root}/${relative(service.root, outside)}`,
    `${service.root}/exit`,
  ];
  const refused = problem(403, 'LAKETENDER_TABLE_ROOTS');
  const inside = await service.api.register({ path: service.copyOf('v6_mor_no_mdt') });

  for (const path of ways) {
    const lock = { provider: 'filesystem', path };
    expect(await refusalOf({ path })).toMatchObject(refused);
    expect(await refusalOf({ path: inside.path, lock })).toMatchObject(refused);
    expect((await service.api.send('PATCH', `/tables/${inside.id}`, { lock })).body).toMatchObject(refused);
  }

  renameSync(`${inside.path}/.hoodie`, `${scratchFolder()}/moved`);
  symlinkSync(`${outside}/.hoodie`, `${inside.path}/.hoodie`);
  expect((await service.api.send('GET', `/tables/${inside.id}/timeline`)).body).toMatchObject(refused);
});

it('notices that a table has become unreadable, and that it is back', async () => {
  const { id, path, observation } = await service.api.register({ path: service.copyOf('v6_mor_no_mdt') });
  const becomes = (state: object) =>
    eventually(async () => expect(await service.api.get(`/tables/${id}`)).toMatchObject(state));
  renameSync(path, `${path}-away`);
  await becomes({ observation, observationError: expect.stringContaining(path) });
  renameSync(`${path}-away`, path);
  await becomes({ observationError: null });
});
