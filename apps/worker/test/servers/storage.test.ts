import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Job } from '@laketender/contracts/jobs';
import type { Table } from '@laketender/contracts/tables';
import type { FileSlice } from '@laketender/contracts/timeline';
import { expect, it } from 'vitest';
import { becomes } from '../../../../testing/derived/settling.ts';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { BUCKET, Minio } from '../../../../testing/storage/minio.ts';
import { ZooKeeper } from '../../../../testing/storage/zookeeper.ts';
import { caseOf } from '../../../../testing/tables.ts';

// MinIO comes first, since the service inherits the variables that lead to it.
const minio = Minio.forThisFile();
const zookeeper = ZooKeeper.forThisFile();
const service = Deployment.forThisFile(`s3a://${BUCKET}`);

it('registers a table on S3 once under either scheme, and compacts it under the storage lock', async () => {
  const path = await minio.copyOf('v6_mor_no_mdt');
  const refusalOf = async (body: object) => (await service.api.send('POST', '/tables', body)).body;
  expect(await refusalOf({ path, lock: { provider: 'filesystem' } })).toMatchObject({
    status: 422,
    detail: expect.stringContaining('does not work on S3'),
  });
  const table = await service.api.register({
    path: `${path.replace('s3:', 's3a:')}/`,
    lock: { provider: 'storage' },
    writer: { timezone: 'UTC', confirmed: true },
  });
  expect(table.path).toBe(path);
  expect(await refusalOf({ path })).toMatchObject({ status: 409 });
  expect(await refusalOf({ path: 's3://other/table' })).toMatchObject({ status: 403 });

  const job = await service.api.run(table, { service: 'compaction' });
  expect(job, job.reason).toMatchObject({
    state: 'succeeded',
    receipt: { rows: caseOf('v6_mor_no_mdt').rows },
  });
  const slices = await service.api.all<FileSlice>(`/tables/${table.id}/file-slices`);
  expect(slices.flatMap(({ logFiles }) => logFiles)).toEqual([]);
  expect(Object.keys(await minio.filesOf(path))).toContain('.hoodie/.locks/table_lock.json');
});

it('keeps a projection beside its source on S3, and deletes its files with it', async () => {
  const { api } = service;
  await api.register({ name: 'remote', path: await minio.copyOf('v6_mor_no_mdt') });
  const sql = 'SELECT count(*) FROM remote';
  const { table } = await api.expecting(201, 'POST', '/projections', { name: 'counted', sql });
  expect(table.path).toMatch(/^s3:.*\/_projections\/counted-/);
  await becomes(api, '/projections/counted', { state: 'current' });
  expect(await api.query(sql)).toMatchObject({
    rows: [[caseOf('v6_mor_no_mdt').rows]],
    answeredFrom: 'counted',
  });
  await api.expecting(204, 'DELETE', '/projections/counted');
  expect(await minio.filesOf(table.path)).toEqual({});
});

it('discovers the tables under an S3 prefix, past a broken one, and each only once', async () => {
  const root = minio.newLocation();
  for (const folder of [`${root}/sales/eu orders`, `${root}/scratch/tmp`, `${root}-beside/orders`])
    await minio.copyOf('v6_mor_no_mdt', folder);
  await minio.put(`${root}/broken/.hoodie/hoodie.properties`, Buffer.alloc(0));
  const rules = [
    { match: '**', tags: ['found'], lock: { provider: 'storage' } },
    { match: 'scratch/**', exclude: true },
  ];
  const scanned = (lastScan) =>
    eventually(async () => expect(await service.api.get('/discoveries/lake')).toMatchObject({ lastScan }));

  await service.api.expecting(200, 'PUT', '/discoveries/lake', {
    root: `${root.replace('s3:', 's3a:')}/`,
    rules,
  });
  const problems = [{ path: `${root}/broken`, error: expect.stringContaining('hoodie.properties') }];
  await scanned({ found: 3, added: 1, excluded: 1, problems });

  await minio.copyOf('v9_mor_backlog', `${root}/later`);
  await service.api.expecting(202, 'POST', '/discoveries/lake/scan');
  await scanned({ found: 4, added: 1 });
  const tables = await service.api.all<Table>('/tables?tag=found');
  expect(tables.map(({ path }) => path).sort()).toEqual([`${root}/later`, `${root}/sales/eu orders`]);
  expect(tables).toMatchObject([{ lock: { provider: 'storage' } }, { lock: { provider: 'storage' } }]);
  await service.api.expecting(403, 'PUT', '/discoveries/outside', { root: 's3://other/warehouse' });
});

it('runs a job under a ZooKeeper lock', async () => {
  const lock = { provider: 'zookeeper', servers: zookeeper.address, path: '/hudi/trips' } as const;
  const table = await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), lock });
  const job = await service.api.run(table, { service: 'savepoint' });
  expect(job, job.reason).toMatchObject({ state: 'succeeded' });
  expect(table.lock).toEqual(lock);
});

it.runIf(IS_LONG)(
  "gives the only slot to a local table while S3 hangs, and loses no job of S3's",
  async () => {
    const { api } = service;
    const pool = 'narrow';
    // While a writer has this lock, the first job cannot end.
    const lock = { provider: 'filesystem', path: mkdtempSync(join(service.root, 'lock-')) } as const;
    writeFileSync(join(lock.path, 'lock'), '');
    const first = await api.register({ path: await minio.copyOf('v6_mor_no_mdt'), lock, pool });
    const second = await api.register({ path: await minio.copyOf('v6_mor_no_mdt'), lock: NO_LOCK, pool });
    const local = await api.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK, pool });
    const worker = service.run('worker', '--pool', pool, '--concurrency', '1');
    await worker.prints(/Taking jobs/);

    const running = await api.compact(first);
    await worker.prints(/started attempt 1/);
    let waiting!: Job;
    await minio.whileFrozen(async () => {
      waiting = await api.compact(second);
      expect(await api.finished(await api.compact(local))).toMatchObject({ state: 'succeeded' });
      expect(
        await api.jobOnce(waiting, ({ reason }) => reason.includes('storage does not answer')),
      ).toMatchObject({
        state: 'queued',
        attempts: 0,
      });
      expect(await api.get(`/jobs/${running.id}`)).toMatchObject({ state: 'running' });
    });
    rmSync(join(lock.path, 'lock'));
    for (const job of [running, waiting])
      expect(await api.finished(job)).toMatchObject({ state: 'succeeded' });
    expect(await worker.signal('SIGTERM')).toBe(0);
  },
);
