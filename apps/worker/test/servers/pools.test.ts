import { expect, it } from 'vitest';
import { busyTable } from '../../../../testing/service/busy-table.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually, Program } from '../../../../testing/service/program.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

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

it("shares a pool's observations with a worker that joins, and takes them back when that one dies", async () => {
  const tables = 20;
  await service.run('worker', '--pool', 'pair').prints(/Taking jobs/);
  for (let n = 0; n < tables; n++)
    await service.api.register({
      name: `shared-${n}`,
      path: service.copyOf('v9_mor_order_string'),
      pool: 'pair',
    });
  const unreadable = async () =>
    (await service.api.all('/tables?pool=pair')).filter(({ observationError }) => observationError !== null);

  // The second worker may read none of the tables, so their errors show which are its share.
  const env = { ...service.environment, LAKETENDER_TABLE_ROOTS: scratchFolder() };
  const second = Program.laketender(['worker', '--pool', 'pair'], env);
  service.programs.push(second);
  await eventually(async () => expect(await unreadable()).not.toEqual([]));
  const since = new Date().toISOString();
  await eventually(async () => {
    const all = await service.api.all('/tables?pool=pair');
    expect(
      all.filter(({ observationError, observedAt }) => !observationError && observedAt <= since),
    ).toEqual([]);
  });
  expect((await unreadable()).length).toBeLessThan(tables);

  await second.signalGroup('SIGKILL');
  await eventually(async () => expect(await unreadable()).toEqual([]));
});
