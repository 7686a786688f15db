import { expect, it } from 'vitest';
import { busyTable } from '../../../../testing/service/busy-table.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_DRAIN_SECONDS: '600' });

it('lets its job finish on SIGTERM, and then leaves its pool', async () => {
  const { job, release } = await busyTable(service);
  const ended = service.worker.signal('SIGTERM');
  await service.worker.prints(/Draining/);
  release();

  expect(await ended).toBe(0);
  expect(await service.api.get(`/jobs/${job.id}`)).toMatchObject({ state: 'succeeded', attempts: 1 });
  expect(await service.api.all('/pools')).toMatchObject([{ name: 'default', workers: [] }]);
});

it('fails a job that runs past its time limit, and does not try it again', async () => {
  service.run('worker', '--time-limit', '8');
  const { job } = await busyTable(service);
  expect(await service.api.finished(job)).toMatchObject({
    state: 'failed',
    attempts: 1,
    reason: expect.stringContaining('time limit of 8 s'),
  });
});
