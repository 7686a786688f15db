import type { FileSlice } from '@laketender/contracts';
import { expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { BUCKET, Minio } from '../../../testing/storage/minio.ts';
import { ZooKeeper } from '../../../testing/storage/zookeeper.ts';
import { caseOf } from '../../../testing/tables.ts';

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
    writer: { timezone: 'UTC' },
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

it('runs a job under a ZooKeeper lock', async () => {
  const lock = { provider: 'zookeeper', servers: zookeeper.address, path: '/hudi/trips' } as const;
  const table = await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), lock });
  const job = await service.api.run(table, { service: 'savepoint' });
  expect(job, job.reason).toMatchObject({ state: 'succeeded' });
  expect(table.lock).toEqual(lock);
});
