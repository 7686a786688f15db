import { rmSync } from 'node:fs';
import { Redis } from 'ioredis';
import { expect, it } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { busyTable } from '../../../../testing/service/busy-table.ts';
import { Client, NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { eventually, Program } from '../../../../testing/service/program.ts';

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
  await eventually(async () => expect(await redis.keys(`*laketender-night*${job.id}*`)).not.toEqual([]));
  await redis.flushall();
  redis.disconnect();

  const worker = service.run('worker', '--pool', 'night');
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 1 });
  expect(await worker.signal('SIGTERM')).toBe(0);
});

it('runs jobs and queries while Redis is down, and uses it again when it is back', async () => {
  const running = await busyTable(service);
  await service.servers!.killRedis();
  await eventually(async () => {
    const answer = await fetch(`${service.api.url}/readyz`);
    expect(await answer.json()).toMatchObject({ status: 503, detail: 'Cannot reach Redis.' });
  });
  const job = await submit();
  running.release();
  expect(await service.api.finished(running.job)).toMatchObject({ state: 'succeeded', attempts: 1 });

  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 1 });
  expect((await service.api.send('POST', '/query', { sql: 'SELECT 1' })).status).toBe(200);

  await service.servers!.restartRedis();
  await service.worker.prints(/Redis is back/);
  expect(await service.api.finished(await submit())).toMatchObject({ state: 'succeeded', attempts: 1 });
});

it('carries on after PostgreSQL restarts under a running job', async () => {
  const { job, release } = await busyTable(service);
  await service.servers!.stopPostgres();
  const answer = await fetch(`${service.api.url}/readyz`);
  expect(await answer.json()).toMatchObject({ status: 503, detail: 'Cannot reach PostgreSQL.' });
  const listed = await service.api.send('GET', '/tables');
  expect(listed.body).toMatchObject({ status: 503, detail: expect.stringContaining('PostgreSQL') });
  await service.worker.prints(/Cannot renew the lease of the job/);
  await service.servers!.restartPostgres();
  release();
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded' });
});

it.runIf(IS_LONG).each([
  ['redis', 'Redis', { rows: [[1]] }],
  ['postgres', 'PostgreSQL', { status: 503, detail: expect.stringContaining('PostgreSQL') }],
] as const)(
  'is not ready while %s is frozen, answers a query if it can, and carries on after',
  async (server, name, answer) => {
    const ask = () => service.api.send('POST', '/query', { sql: 'SELECT 1' });
    await eventually(async () => expect((await ask()).status).toBe(200));
    await service.servers!.whileFrozen(server, async () => {
      const [readiness, query] = await Promise.all([fetch(`${service.api.url}/readyz`), ask()]);
      expect(await readiness.json()).toMatchObject({ status: 503, detail: expect.stringContaining(name) });
      expect(query.body).toMatchObject(answer);
      expect((await fetch(`${service.api.url}/healthz`)).status).toBe(200);
    });
    await eventually(async () => expect((await fetch(`${service.api.url}/readyz`)).status).toBe(200));
    await eventually(async () => expect((await ask()).status).toBe(200));
    expect(await service.api.finished(await submit())).toMatchObject({ state: 'succeeded' });
  },
);

it('logs a failed job as an error', async () => {
  const path = service.copyOf('v6_mor_no_mdt');
  const table = await service.api.register({ path, lock: NO_LOCK });
  rmSync(`${path}/.hoodie`, { recursive: true });
  const job = await service.api.compact(table);
  const [line] = await service.worker.prints(new RegExp(`^.*Job ${job.id} .* failed\\..*$`, 'm'));
  expect(JSON.parse(line)).toMatchObject({ level: 'error', jobId: job.id });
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

it.runIf(IS_LONG)('shows the same jobs on a second replica', async () => {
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
