import { cpSync, existsSync, readdirSync } from 'node:fs';
import type { NewJobBody } from '@laketender/contracts/job-requests';
import { jobSchema, type Job } from '@laketender/contracts/jobs';
import type { Table } from '@laketender/contracts/tables';
import type { FileSlice, Instant, Savepoint } from '@laketender/contracts/timeline';
import { expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { cleanTable, clusterTable } from '../../../testing/services.ts';
import { caseOf, copyOfTable, filesOf } from '../../../testing/tables.ts';

const service = Deployment.forThisFile().observingRarely();

const register = (name: string) => service.api.register({ path: service.copyOf(name), lock: NO_LOCK });
const listOf = <T>(table: Table, list: string) => service.api.all<T>(`/tables/${table.id}/${list}`);
const timelineOf = (table: Table) => listOf<Instant>(table, 'timeline');
const slicesOf = (table: Table) => listOf<FileSlice>(table, 'file-slices');

async function succeeded(table: Table, request: NewJobBody): Promise<Job> {
  const job = jobSchema.parse(await service.api.run(table, request));
  expect(job.state, job.reason).toBe('succeeded');
  return job;
}

/** The dry run must write nothing. */
async function previewOf(table: Table, request: NewJobBody) {
  const files = filesOf(table.path);
  const { preview, receipt } = await succeeded(table, { ...request, dryRun: true } as NewJobBody);
  expect([filesOf(table.path), receipt]).toEqual([files, null]);
  return preview!;
}

it('compacts by a strategy', async () => {
  const table = await register('v9_mor_backlog');
  const job = await succeeded(table, {
    service: 'compaction',
    strategy: 'newest-partitions',
    maxPartitions: 1,
    engine: 'native',
  });
  const withLogs = (await slicesOf(table)).filter(({ logFiles }) => logFiles.length > 0);
  expect(new Set(withLogs.map(({ partition }) => partition))).toEqual(new Set(['apac', 'emea']));
  expect(job.engineReason).toContain('native');
});

it('clusters as its dry run says, and tells how much a filter now skips', async () => {
  const table = await register('v9_cow_small_files');
  const request: NewJobBody = { service: 'clustering', sortBy: ['fare'] };
  const { plans } = await previewOf(table, request);
  expect(plans).toMatchObject([
    { service: 'clustering', fileGroups: table.observation.fileGroups, outputs: 2 },
  ]);

  const { receipt } = await succeeded(table, request);
  expect(receipt).toMatchObject({
    verified: true,
    rows: caseOf('v9_cow_small_files').rows,
    before: { bytes: plans[0]?.bytes },
  });
  expect(receipt?.plans).toMatchObject([
    { sortBy: ['fare'], skipping: [{ column: 'fare', after: expect.any(Number) }] },
  ]);
  expect(await slicesOf(table)).toHaveLength(2);
});

it('cleans exactly the files that its dry run lists, and then says why it has nothing to do', async () => {
  const table = await register('v9_mor_replaced');
  const request: NewJobBody = { service: 'cleaning', keepCommits: 1 };
  const { plans } = await previewOf(table, request);
  const paths = plans.flatMap((plan) => ('paths' in plan ? plan.paths : []));
  expect(paths).toHaveLength(6);

  const { receipt } = await succeeded(table, request);
  expect(receipt).toMatchObject({ before: { files: 6, bytes: plans[0]?.bytes }, after: { files: 0 } });
  expect(paths.filter((path) => existsSync(`${table.path}/${path}`))).toEqual([]);
  expect(await service.api.run(table, request)).toMatchObject({
    state: 'skipped',
    reason: expect.stringMatching(/\w/),
  });
});

it('says what holds archival back, compacts the metadata table, and then archives', async () => {
  const table = await register('v9_cow_small_files');
  const before = await timelineOf(table);
  const archival: NewJobBody = { service: 'archival', keepMin: 2, keepMax: 2 };
  expect(await service.api.run(table, archival)).toMatchObject({
    state: 'skipped',
    reason: expect.stringContaining('metadata table'),
  });

  const upkeep = await succeeded(table, { service: 'metadata', force: true });
  expect(upkeep.receipt?.plans[0]).toMatchObject({ step: 'metadata-compaction', verified: true });
  expect((await previewOf(table, archival)).plans).toContainEqual(
    expect.objectContaining({ step: 'archival', instants: 3 }),
  );
  const { receipt } = await succeeded(table, archival);
  expect(receipt?.plans).toContainEqual(
    expect.objectContaining({ step: 'archival', first: before[0]?.time }),
  );
  expect([await listOf(table, 'archived-instants'), await timelineOf(table)]).toMatchObject([
    before.slice(0, 3).map(({ time, action, state }) => ({ time, action, state })),
    before.slice(3),
  ]);
});

it('rolls a failed write back', async () => {
  const table = await register('v8_mor_failed_write');
  const before = await timelineOf(table);
  const failed = before.find(({ state }) => state !== 'completed')!;
  const request: NewJobBody = { service: 'rollback', instant: failed.time };
  const rolledBack = { time: failed.time, action: 'deltacommit' };
  expect((await previewOf(table, request)).plans).toMatchObject([{ rolledBack, files: 4 }]);
  expect((await succeeded(table, request)).receipt?.plans).toMatchObject([
    { rolledBack, before: { files: 4 } },
  ]);
  expect(await timelineOf(table)).toMatchObject([
    ...before.filter((each) => each !== failed),
    { action: 'rollback' },
  ]);
});

it('expires a partition, restores the savepoint from before that, and deletes the savepoint', async () => {
  const table = await register('v9_mor_backlog');
  const [slices, savepoint] = [await slicesOf(table), table.observation.lastInstant!];
  await succeeded(table, { service: 'savepoint', comment: 'before <b>expiry</b>' });
  expect(await listOf<Savepoint>(table, 'savepoints')).toMatchObject([
    { instant: savepoint, createdBy: 'admin', comment: 'before <b>expiry</b>' },
  ]);

  const expiry: NewJobBody = { service: 'expiry', olderThanDays: 1e-6, partitions: ['emea'] };
  expect((await previewOf(table, expiry)).plans).toMatchObject([{ partitions: [{ partition: 'emea' }] }]);
  const expired = (await succeeded(table, expiry)).receipt?.plans[0]?.instant;
  expect(await slicesOf(table)).toEqual(slices.filter(({ partition }) => partition !== 'emea'));

  // Whoever asks for this one has not seen the expiry.
  expect(await service.api.run(table, { service: 'restore', savepoint, lastWrite: savepoint })).toMatchObject(
    {
      state: 'failed',
      code: 'refused',
      reason: expect.stringContaining(`would also undo the replacecommit ${expired}`),
    },
  );
  const { plans, lastWrite } = await previewOf(table, { service: 'restore', savepoint });
  expect([plans, lastWrite]).toMatchObject([[{ undone: [{ time: expired }] }], expired]);
  expect((await succeeded(table, { service: 'restore', savepoint, lastWrite })).receipt?.plans).toMatchObject(
    [{ savepoint }],
  );
  expect(await slicesOf(table)).toEqual(slices);

  const deletion: NewJobBody = { service: 'savepoint-deletion', instant: savepoint };
  expect((await previewOf(table, deletion)).plans).toMatchObject([{ instant: savepoint, missingFiles: 0 }]);
  expect((await succeeded(table, deletion)).reason).toBe(`The savepoint ${savepoint} is deleted.`);
  expect(await listOf(table, 'savepoints')).toEqual([]);
});

it('says that its worker has no Spark, to a trial on a table with no lock too', async () => {
  const observed = await service.api.register({ path: service.copyOf('v9_mor_backlog') });
  const noSpark = { state: 'failed', code: 'refused', reason: expect.stringMatching(/spark/i) };
  expect(await service.api.run(observed, { service: 'trial' })).toMatchObject(noSpark);
  expect(
    await service.api.run(await register('v9_mor_backlog'), { service: 'compaction', engine: 'spark' }),
  ).toMatchObject(noSpark);
});

it.each([
  ...inLongForm([
    'clustering',
    'v6_cow_small_files',
    '.hoodie',
    (path: string) => clusterTable(path, { lock: NO_LOCK }),
  ]),
  [
    'cleaning',
    'v9_mor_replaced',
    '.hoodie/timeline',
    (path: string) => cleanTable(path, { lock: NO_LOCK, keepCommits: 1 }),
  ],
])('runs a pending %s plan by itself under etl', async (name, fixture, timeline, serve) => {
  const [twin, path] = [copyOfTable(fixture), service.copyOf(fixture)];
  const instant = (await serve(twin)).receipts[0]!.instant!;
  const plan = readdirSync(`${twin}/${timeline}`).find(
    (file) => file.startsWith(instant) && file.endsWith('.requested'),
  );
  cpSync(`${twin}/${timeline}/${plan}`, `${path}/${timeline}/${plan}`);

  const table = await service.api.register({ path, lock: NO_LOCK, profile: 'etl' });
  const job = await eventually(async () =>
    jobSchema.parse((await service.api.all(`/jobs?table=${table.id}`)).at(-1)),
  );
  expect(await service.api.finished(job)).toMatchObject({
    state: 'succeeded',
    requestedBy: 'the scheduler',
    request: { service: name, pendingOnly: true },
    receipt: { plans: [{ instant }] },
  });
});
