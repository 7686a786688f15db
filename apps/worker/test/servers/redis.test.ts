import { afterAll, expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Client, NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import {
  MASTER_NAME,
  REDIS_PASSWORD,
  RedisServers,
  SENTINEL_PASSWORD,
} from '../../../../testing/service/redis-servers.ts';
import { freePort } from '../../../../testing/service/free-port.ts';

const service = Deployment.forThisFile();
const redis = new RedisServers();
afterAll(() => redis.stop());

const urlOf = (host: string) => `rediss://:${REDIS_PASSWORD}@${host}`;

/** An API and the only worker of a pool, both on this Redis. */
async function deploy(pool: string, env: NodeJS.ProcessEnv) {
  service.withEnv({ LAKETENDER_REDIS_CA_FILE: redis.caFile, ...env });
  const programs = [service.listen('api'), service.run('worker', '--pool', pool)];
  onTestFinished(async () => void (await Promise.all(programs.map((program) => program.dispose()))));
  const api = await Client.of(programs[0]!);
  await programs[1]!.prints(/Taking jobs/);
  return {
    expectToWork: async () => {
      await eventually(async () => expect((await fetch(`${api.url}/readyz`)).status).toBe(200));
      const table = await api.register({ path: service.copyOf('v6_mor_no_mdt'), lock: NO_LOCK, pool });
      expect(await api.finished(await api.compact(table))).toMatchObject({ state: 'succeeded' });
    },
    expectToStop: async () => {
      expect(await Promise.all(programs.map((program) => program.signal('SIGTERM')))).toEqual([0, 0]);
      for (const { output } of programs) expect(output).not.toContain('hush');
    },
  };
}

it.runIf(IS_LONG)('trusts a private CA only when told to, and keeps the names of the queues', async () => {
  const node = await redis.single();
  const REDIS_URL = urlOf(`127.0.0.1:${node.port}`);
  const untrusting = service.withEnv({ REDIS_URL }).run('worker');
  expect(await untrusting.ended).toBe(1);
  expect(untrusting.output).toMatch(/Cannot connect to Redis \(REDIS_URL\): .*certificate/);

  const { expectToWork, expectToStop } = await deploy('single', { REDIS_URL });
  await expectToWork();
  expect(redis.cli(node, 'keys', '*')).toContain('bull:laketender-single:meta');
  await expectToStop();
});

it.runIf(IS_LONG)('runs jobs on a cluster, from one of its nodes or from a list', async () => {
  const nodes = await redis.cluster();
  for (const node of nodes)
    await eventually(() => expect(redis.cli(node, 'cluster', 'info')).toContain('cluster_state:ok'));
  const addresses = nodes.map(({ port }) => `127.0.0.1:${port}`);
  for (const env of [
    { REDIS_URL: urlOf(addresses[0]!) },
    { REDIS_URL: urlOf(`127.0.0.1:${await freePort()}`), LAKETENDER_REDIS_CLUSTER_NODES: addresses.join() },
  ]) {
    const { expectToWork, expectToStop } = await deploy('cluster', env);
    await expectToWork();
    await expectToStop();
  }
});

it.runIf(IS_LONG)('follows Sentinel to a new master when the old one freezes', async () => {
  const master = await redis.single('repl-diskless-sync-delay 0');
  const replica = await redis.single(`replicaof 127.0.0.1 ${master.port}`);
  await replica.program.prints(/Finished with success/);
  const sentinel = await redis.sentinelOf(master);
  await sentinel.program.prints(/\+slave/);
  const { expectToWork, expectToStop } = await deploy('sentinel', {
    REDIS_URL: urlOf(MASTER_NAME),
    LAKETENDER_REDIS_SENTINELS: `127.0.0.1:${await freePort()},127.0.0.1:${sentinel.port}`,
    LAKETENDER_REDIS_SENTINEL_PASSWORD: SENTINEL_PASSWORD,
  });
  await expectToWork();
  void master.program.signal('SIGSTOP');
  await sentinel.program.prints(/\+switch-master/);
  await expectToWork();
  await expectToStop();
});
