import { execFileSync } from 'node:child_process';
import {
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
  appendFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { DAY } from '@laketender/common/durations';
import { HEALTHS } from '@laketender/contracts/decisions';
import type { HintAnswer } from '@laketender/contracts/hints';
import { tableHistorySchema } from '@laketender/contracts/history';
import type { Job } from '@laketender/contracts/jobs';
import { overviewSchema } from '@laketender/contracts/overview';
import {
  columnsSchema,
  fileGroupSchema,
  fileSizesSchema,
  indexSchema,
  instantDetailSchema,
  instantFileSchema,
  partitionSchema,
  timelineEntrySchema,
} from '@laketender/contracts/table-contents';
import type { NewTableBody, Table } from '@laketender/contracts/tables';
import type { IssuedToken } from '@laketender/contracts/tokens';
import { Store } from '@laketender/store/store';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { z } from 'zod';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { databaseOf } from '../../../testing/service/embedded-store.ts';
import { SILENT } from '../../../testing/service/logger.ts';
import { eventually } from '../../../testing/service/program.ts';
import { caseOf } from '../../../testing/tables.ts';
import { History } from '../src/history/history.ts';
import { deleteExpired } from '../src/history/retention.ts';

// No table's turn comes twice here, so whatever is noticed was asked for.
const service = Deployment.forThisFile().withEnv({
  LAKETENDER_OBSERVE_SECONDS: '3600',
  LAKETENDER_OBSERVE_LIMIT_SECONDS: '600',
});

const register = (name: string, settings: Partial<NewTableBody> = {}) =>
  service.api.register({ path: service.copyOf(name), ...settings });
const current = ({ id }: Table) => service.api.get<Table>(`/tables/${id}`);
const becomes = (table: Table, state: object) =>
  eventually(async () => expect(await current(table)).toMatchObject(state));
const hint = (basePath: string) => service.api.expecting<HintAnswer>(200, 'POST', '/hints', { basePath });
const one = async <T>(schema: z.ZodType<T>, path: string) => schema.parse(await service.api.get(path));
const all = async <T>(schema: z.ZodType<T>, path: string) =>
  (await service.api.all(path, 2)).map((each) => schema.parse(each));

/** Registers a table whose last write is still in flight, and gives what completes that write. */
async function withCommitToCome(folder = 'table') {
  const copy = service.copyOf('v9_mor_backlog');
  const path = join(dirname(copy), folder);
  renameSync(copy, path);
  const { time, completionTime } = caseOf('v9_mor_backlog').completedInstants.at(-1);
  const file = `${path}/.hoodie/timeline/${time}_${completionTime}.deltacommit`;
  renameSync(file, `${path}.commit`);
  const table = await service.api.register({ path });
  return {
    table,
    commit: () => renameSync(`${path}.commit`, file),
    committed: { observation: { lastInstant: time } },
  };
}

describe('a hint', () => {
  it("comes as Hudi's callback, with a writer's token, and has the table looked at", async () => {
    const { table, commit, committed } = await withCommitToCome();
    const { token } = await service.api.expecting<IssuedToken>(201, 'POST', '/tokens', {
      name: 'spark',
      role: 'writer',
    });
    const callback = {
      commitTime: '1',
      tableName: 't',
      basePath: table.path,
      hoodieWriteStat: Array(20_000).fill({ path: 'x'.repeat(100) }),
    };
    const send = (key: string, body: object) =>
      service.api.as(undefined).send('POST', '/hints', body, { 'HUDI-CALLBACK-KEY': key });
    commit();
    expect(await send(token, callback)).toMatchObject({ status: 200, body: { registered: true } });
    await becomes(table, committed);
    expect((await current(table)).observation.logFiles).toBeGreaterThan(table.observation.logFiles);

    expect((await send('guess', { basePath: table.path })).status).toBe(401);
    expect((await send(token, {})).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining('basePath'),
    });
  });

  it('finds its table by any spelling of the path, and no other', async () => {
    const { table } = await withCommitToCome('a b%20#c');
    const { path } = table;
    symlinkSync(path, `${dirname(path)}/link`);
    for (const spelling of [
      `${path}/`,
      `file:${path}`,
      `file://${path}`,
      pathToFileURL(path).href,
      `${dirname(path)}//./link`,
    ]) {
      expect(await hint(spelling), spelling).toEqual({ registered: true });
    }
    for (const other of [
      dirname(path),
      `${path}/apac`,
      'table',
      'ftp://host/t',
      's3a://bucket/t',
      'file://%',
    ]) {
      expect(await hint(other), other).toEqual({ registered: false });
    }
    await eventually(async () => expect((await current(table)).observedAt > table.observedAt).toBe(true));
    expect((await current(table)).observation).toEqual(table.observation);
  });
});

it('goes on observing while the storage of one table does not answer, and another is damaged', async () => {
  const [stuck, damaged, { table, commit, committed }] = [
    await register('v6_mor_no_mdt'),
    await register('v6_mor_no_mdt'),
    await withCommitToCome(),
  ];
  writeFileSync(`${damaged.path}/.hoodie/29990101000000000.deltacommit`, '{"partitionToWriteStats');
  // Reading a named pipe waits for its writer.
  const [properties, pipe] = [`${stuck.path}/.hoodie/hoodie.properties`, `${stuck.path}.pipe`];
  const text = readFileSync(properties);
  execFileSync('mkfifo', [pipe]);
  symlinkSync(pipe, `${properties}.link`);
  renameSync(`${properties}.link`, properties);
  await hint(stuck.path);
  const writer = await open(pipe, 'w');
  try {
    await hint(damaged.path);
    await becomes(damaged, {
      observation: damaged.observation,
      observationError: expect.stringContaining('29990101000000000.deltacommit'),
    });
    commit();
    await hint(table.path);
    await becomes(table, committed);
    // This one comes during the look, and must not be lost.
    await hint(stuck.path);
    writeFileSync(`${properties}.new`, text.toString().replace('MERGE_ON_READ', 'COPY_ON_WRITE'));
    renameSync(`${properties}.new`, properties);
    await writer.write(text);
  } finally {
    await writer.close();
  }
  await becomes(stuck, { observation: { type: 'COPY_ON_WRITE' } });
});

describe("a table's page", () => {
  it("has a timeline that tells our instants from the writer's, and a history that follows them", async () => {
    const table = await register('v9_mor_pending', { lock: NO_LOCK });
    const timeline = () => all(timelineEntrySchema, `/tables/${table.id}/timeline`);
    const plan = (await timeline()).find(({ kind }) => kind === 'compaction')!;
    expect(plan).toMatchObject({ state: 'requested', endedAt: null, runBy: null });
    const inputs = await all(instantFileSchema, `/tables/${table.id}/instants/${plan.time}/files`);
    expect(new Set(inputs.map(({ role }) => role))).toEqual(new Set(['input']));
    const latest = async () =>
      (await one(tableHistorySchema, `/tables/${table.id}/history?hours=1`)).points.at(-1);
    expect(await latest()).toMatchObject({
      logBytes: table.observation.logBytes,
      instants: table.observation.instants,
      supersededBytes: 0,
    });

    await service.api.finished(await service.api.compact(table));
    for (const { kind, runBy, startedAt, endedAt } of await timeline()) {
      expect(runBy).toBe(kind === 'compaction' ? 'laketender' : 'other');
      expect(endedAt! > startedAt).toBe(true);
    }
    await eventually(async () =>
      expect(await latest()).toMatchObject({ logBytes: 0, oldestLogSeconds: null }),
    );
  });

  it("has an instant's files and statistics", async () => {
    const { id } = await register('v9_mor_replaced');
    const [insert, , clustering] = caseOf('v9_mor_replaced').completedInstants;
    expect(await one(instantDetailSchema, `/tables/${id}/instants/${insert.time}`)).toMatchObject({
      kind: 'write',
      operation: 'INSERT',
      partitions: 2,
      written: { rows: 40, inserts: 40, updates: 0 },
    });
    const files = await all(
      instantFileSchema,
      `/tables/${id}/instants/${clustering.time}/files?action=clustering`,
    );
    expect(files.map(({ role }) => role).sort()).toEqual(['replaced', 'replaced', 'written']);
    expect(files.find(({ role }) => role === 'written')?.name).toBe(
      caseOf('v9_mor_replaced').latestFileSlices[0].baseFile,
    );
    await service.api.expecting(404, 'GET', `/tables/${id}/instants/1`);
  });

  it('has partitions, file sizes and file groups that agree with storage', async () => {
    const { id, path, observation } = await register('v9_mor_backlog');
    const logBytesIn = (partition: string) =>
      readdirSync(join(path, partition))
        .filter((name) => /\.log\.(?!.*\.crc$)/.test(name))
        .reduce((sum, name) => sum + statSync(join(path, partition, name)).size, 0);
    const expected = ['apac', 'emea', 'latam'].map((partition) => ({
      partition,
      logBytes: logBytesIn(partition),
    }));
    expect(await all(partitionSchema, `/tables/${id}/partitions`)).toMatchObject(expected);
    expect(await all(partitionSchema, `/tables/${id}/partitions?sort=backlog`)).toMatchObject(
      expected.toSorted((a, b) => b.logBytes - a.logBytes),
    );

    const { bins } = await one(fileSizesSchema, `/tables/${id}/file-sizes`);
    expect(bins.filter(({ slices }) => slices > 0)).toEqual([
      {
        fromBytes: 256 * 1024,
        toBytes: 1024 * 1024,
        slices: observation.fileGroups,
        bytes: observation.baseBytes + observation.logBytes,
      },
    ]);

    const groups = await all(fileGroupSchema, `/tables/${id}/file-groups?partition=apac`);
    const inApac = caseOf('v9_mor_backlog').latestFileSlices.filter(({ partition }) => partition === 'apac');
    expect(
      groups.map(({ slices }) =>
        slices
          .at(-1)
          ?.logFiles.map(({ name }) => name)
          .sort(),
      ),
    ).toEqual(inApac.map(({ logFiles }) => logFiles.toSorted()));
    expect(await service.api.all(`/tables/${id}/file-groups?partition=../..`)).toEqual([]);
  });

  it('has the schema, the indexes, and the properties without their secrets', async () => {
    const { id, path } = await register('v9_mor_secondary_index');
    const { columns, recordKey } = await one(columnsSchema, `/tables/${id}/schema`);
    const read = Object.keys(caseOf('v9_mor_secondary_index').columns).filter(
      (name) => !name.startsWith('_hoodie'),
    );
    expect(columns.map(({ name }) => name).sort()).toEqual(read.sort());
    expect(recordKey).toEqual(['id']);
    const indexes = await all(indexSchema, `/tables/${id}/indexes`);
    expect(indexes.find(({ name }) => name.startsWith('secondary_index'))).toMatchObject({
      state: 'ready',
      columns: ['city'],
    });

    appendFileSync(
      `${path}/.hoodie/hoodie.properties`,
      'hoodie.datasource.hive_sync.password=hunter2\nurl=jdbc:x://me:hunter2@db/x\n',
    );
    const properties = await service.api.all(`/tables/${id}/properties`);
    expect(properties).toContainEqual({ name: 'hoodie.table.version', value: '9' });
    expect(properties).toContainEqual({ name: 'hoodie.datasource.hive_sync.password', value: '[removed]' });
    expect(JSON.stringify(properties)).not.toContain('hunter2');
  });
});

describe('the list of tables', () => {
  const namesOf = async (query: string) =>
    (await service.api.all<Table>(`/tables?owner=lists&${query}`, 1)).map(({ name }) => name);

  it('filters, and sorts through its pages with ties in the order of the names', async () => {
    const tables = [
      await register('v6_mor_no_mdt', { name: 'a', owner: 'lists', tags: ['gold', 'eu', 'gold'] }),
      await register('v6_cow_small_files', { name: 'b', owner: 'lists', pool: 'big' }),
      await register('v6_mor_no_mdt', { name: 'c', owner: 'lists', tags: ['eu'] }),
      await register('v9_mor_empty', { name: 'd', owner: 'lists' }),
    ];
    expect(tables[0]).toMatchObject({ tags: ['gold', 'eu'], owner: 'lists' });
    await service.api.expecting(200, 'PATCH', `/tables/${tables[3]!.id}`, { paused: true });
    const expected = {
      'tag=eu': 'ac',
      'pool=big': 'b',
      'type=MERGE_ON_READ&paused=false': 'ac',
      'profile=etl': '',
      'order=desc': 'dcba',
      'sort=backlog': 'acbd',
      'sort=backlog&order=asc': 'bdac',
      'sort=size': 'bacd',
      'sort=smallFiles&type=COPY_ON_WRITE': 'b',
    };
    for (const [query, names] of Object.entries(expected))
      expect((await namesOf(query)).join(''), query).toBe(names);
    const byWrite = tables.toSorted((x, y) =>
      (y.observation.lastWriteAt ?? '').localeCompare(x.observation.lastWriteAt ?? ''),
    );
    expect(await namesOf('sort=lastWrite')).toEqual(byWrite.map(({ name }) => name));
  });

  it('changes many at once, by ids or by a filter, and none if one cannot take the change', async () => {
    const change = (status: number, tables: unknown, change: object) =>
      service.api.expecting(status, 'PATCH', '/tables', { tables, change });
    const [a, b] = await service.api.all<Table>('/tables?owner=lists');
    expect(
      await change(
        200,
        { owner: 'lists', tag: 'eu' },
        { profile: 'etl', addTags: ['new', 'gold'], removeTags: ['eu'] },
      ),
    ).toEqual({ matched: 2, changed: 2 });
    expect(
      await change(200, [a!.id, b!.id, crypto.randomUUID()], { profile: 'etl', paused: true, owner: null }),
    ).toEqual({ matched: 2, changed: 2 });
    expect(await current(a!)).toMatchObject({
      profile: 'etl',
      tags: ['gold', 'new'],
      paused: true,
      owner: null,
      pool: 'default',
    });
    expect(await service.api.all(`/tables/${a!.id}/versions`)).toMatchObject([
      { version: 2, value: { profile: 'etl' } },
      { version: 1, value: { profile: 'observe' } },
    ]);

    const before = await current(b!);
    await change(422, [a!.id, b!.id], {
      pool: 'other',
      addTags: Array.from({ length: 32 }, (_, n) => `tag ${n}`),
    });
    await change(422, [b!.id], { pool: 'other', profile: 'nothing' });
    await change(400, { tga: 'misspelt' }, { paused: false });
    expect(await current(b!)).toMatchObject({ pool: before.pool, tags: [], paused: true });
  });

  it.each(['backlog', 'smallFiles', 'lastWrite', 'health'])(
    'takes any number in a cursor of the order by %s',
    async (sort) => {
      const cursorOf = (key: string) => Buffer.from(key).toString('base64url');
      await service.api.expecting(
        200,
        'GET',
        `/tables?sort=${sort}&cursor=${cursorOf(`${'9'.repeat(18)} a`)}`,
      );
      await service.api.expecting(400, 'GET', `/tables?sort=${sort}&cursor=${cursorOf('1 \0')}`);
    },
  );
});

it('gives an overview with the worst table first, the jobs, and what cleans reclaimed', async () => {
  const table = await register('v9_mor_replaced', { lock: NO_LOCK });
  const clean = await service.api.expecting<Job>(202, 'POST', `/tables/${table.id}/jobs`, {
    service: 'cleaning',
    keepVersions: 1,
  });
  const { startedAt, finishedAt } = await service.api.finished(clean);
  const { tables, jobs, reclaimedBytes, attention, trend } = await one(overviewSchema, '/overview?hours=1');
  const total = (await service.api.all<Table>('/tables')).length;
  // A table whose health changes between two pages moves, as the cleaned one can.
  await eventually(async () => {
    const byHealth = await service.api.all<Table>('/tables?sort=health', 3);
    const ranks = byHealth.map(({ health }) => HEALTHS.indexOf(health));
    expect(ranks).toEqual(ranks.toSorted((a, b) => b - a));
    expect(ranks).toHaveLength(total);
  });
  const critical = await service.api.all<Table>('/tables?health=critical');
  expect(tables).toMatchObject({
    total,
    unreadable: 1,
    paused: 3,
    byHealth: { critical: critical.length },
  });
  expect(attention[0]?.health).toBe('critical');
  expect(attention.map(({ finding }) => finding?.rule)).toContain('unreadable');
  const tookMs = Date.parse(finishedAt!) - Date.parse(startedAt!);
  expect(jobs).toMatchObject({
    succeeded: 2,
    failed: 0,
    queued: 0,
    byService: [{ service: 'cleaning', medianMs: Number(tookMs.toPrecision(2)) }, { service: 'compaction' }],
  });
  expect(reclaimedBytes).toBe(table.observation.supersededBytes);
  expect(trend.points.length).toBeGreaterThan(0);
});

// The embedded database lets no other program in.
it.runIf(process.env.TEST_ON_SERVERS)(
  'deletes what is past its time, but for the sample that still holds and the job that has not ended',
  async () => {
    const table = await register('v6_mor_no_mdt', { lock: NO_LOCK, pool: 'unserved' });
    const migrationsFolder = fileURLToPath(new URL('../../../prisma/migrations', import.meta.url));
    const { DATABASE_URL: databaseUrl, REDIS_URL: redisUrl } = service.servers!.env;
    const store = await Store.open({ databaseUrl, redisUrl, migrationsFolder, log: SILENT });
    onTestFinished(() => store.close());
    const db = databaseOf(store);
    const history = new History(store);
    const ofTable = { where: { tableId: table.id } };
    await db.tableSample.deleteMany(ofTable);
    for (const days of [20, 10, 1])
      await store.samples.recordTable(table.id, new Date(Date.now() - days * DAY), {
        ...table.observation,
        logBytes: days,
      });
    const waiting = await service.api.compact(table);
    const days = { historyDays: 5, jobDays: 30, decisionDays: 14 };

    await deleteExpired(store, days, Date.now());
    const { points } = await history.ofTable(table.id, 30 * 24);
    expect(points.map(({ logBytes }) => logBytes)).toEqual([...Array(9).fill(10), 1, 1]);
    const counts = async () => [await db.decision.count(), await db.jobLogLine.count(), await db.job.count()];
    const [decisions, lines, jobs] = await counts();
    expect(Math.min(decisions!, lines!, jobs! - 1)).toBeGreaterThan(0);

    const oldest = await db.decision.findFirstOrThrow({ orderBy: { id: 'asc' } });
    await deleteExpired(store, days, Date.now() + 15 * DAY);
    expect(await db.decision.count({ where: { id: oldest.id } })).toBe(0);
    expect(await db.job.count()).toBe(jobs);
    await deleteExpired(store, days, Date.now() + 31 * DAY);
    expect(await db.job.findMany({ select: { id: true } })).toEqual([{ id: waiting.id }]);
    expect(await db.jobLogLine.count({ where: { jobId: { not: waiting.id } } })).toBe(0);
  },
);

it('has had no round of observing, sampling or deleting fail', () => {
  expect(service.programs.map(({ output }) => output).join('')).not.toMatch(
    /Cannot (observe|keep|sample|delete)/,
  );
});
