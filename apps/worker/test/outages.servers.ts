import { Redis } from 'ioredis';
import { expect, it } from 'vitest';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { Client, NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually, Program } from '../../../testing/service/program.ts';
import { freePort } from '../../../testing/service/servers.ts';

const service = Deployment.forThisFile();

const submit = async (pool = 'default') =>
  service.api.compact(
    await service.api.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK, pool }),
  );

it("keeps a job for its pool's worker, even when Redis is flushed meanwhile", async () => {
  const job = await submit('night');
  await service.api.finished(await submit());
  expect(await service.api.get(`/jobs/${job.id}`)).toMatchObject({ state: 'queued', pool: 'night' });

  const redis = new Redis(service.servers!.env.REDIS_URL);
  expect(await redis.keys(`*laketender-night*${job.id}*`)).not.toEqual([]);
  await redis.flushall();
  redis.disconnect();

  const worker = service.run('worker', '--pool', 'night');
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 1 });
  expect(await worker.signal('SIGTERM')).toBe(0);
});

it('takes jobs and finishes running ones while Redis is down, and starts the others when it is back', async () => {
  const running = await busyTable(service);
  await service.servers!.killRedis();
  await eventually(async () => {
    const answer = await fetch(`${service.api.url}/readyz`);
    expect(await answer.json()).toMatchObject({ status: 503, detail: 'Cannot reach Redis.' });
  });
  const job = await submit();
  running.release();
  expect(await service.api.finished(running.job)).toMatchObject({ state: 'succeeded', attempts: 1 });

  await service.servers!.restartRedis();
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 1 });
});

it('carries on after PostgreSQL restarts under a running job', async () => {
  const { job, release } = await busyTable(service);
  await service.servers!.stopPostgres();
  const answer = await fetch(`${service.api.url}/readyz`);
  expect(await answer.json()).toMatchObject({ status: 503, detail: 'Cannot reach PostgreSQL.' });
  await service.worker.prints(/Cannot record the progress/);
  await service.servers!.restartPostgres();
  release();
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded' });
});

it('gives the job of a frozen worker to another, and ignores the first when it wakes', async () => {
  const { job, waiting, release } = await busyTable(service);
  const frozen = service.worker;
  void frozen.signalGroup('SIGSTOP');
  await service.startWorker();
  await waiting(job, 2);
  void frozen.signalGroup('SIGCONT');
  await frozen.prints(/lost the lease/);
  release();
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 2 });
});

it('shows the same jobs on a second replica', async () => {
  const replica = service.listen('api');
  const other = await Client.of(replica);
  expect(await other.finished(await submit())).toMatchObject({ state: 'succeeded', attempts: 1 });
  expect(await replica.signal('SIGTERM')).toBe(0);
});

it('names the server that it cannot reach, and never its password', async () => {
  const nowhere = `:hunter2@127.0.0.1:${await freePort()}`;
  for (const [name, url] of [
    ['DATABASE_URL', `postgresql://me${nowhere}/db`],
    ['REDIS_URL', `redis://${nowhere}`],
  ] as const) {
    const worker = Program.laketender(['worker'], {
      ...service.servers!.env,
      LAKETENDER_TABLE_ROOTS: service.root,
      [name]: url,
    });
    expect(await worker.ended).toBe(1);
    expect(worker.output).toContain(`(${name}): connect ECONNREFUSED`);
    expect(worker.output).not.toContain('hunter2');
  }
});

it('stops in order while Redis is down', async () => {
  const [api, worker] = [service.listen('api'), service.worker];
  const other = await Client.of(api);
  await other.finished(
    await other.compact(await other.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK })),
  );
  await service.servers!.killRedis();
  await Promise.all([api.prints(/Lost Redis/), worker.prints(/Lost Redis/)]);
  expect(await Promise.all([api.signal('SIGTERM'), worker.signal('SIGTERM')])).toEqual([0, 0]);
});
