import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { databaseOf } from '../../../../testing/service/embedded-store.ts';
import { SILENT as log } from '../../../../testing/service/logger.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { Servers } from '../../../../testing/service/servers.ts';
import { Database } from '../../src/connection/database.ts';
import { describeOutage } from '../../src/connection/outage.ts';
import { RedisConnection } from '../../src/connection/redis-connection.ts';
import { Store } from '../../src/store.ts';
import { Queues } from '../../src/tasks/queues.ts';

const migrationsFolder = fileURLToPath(new URL('../../../../prisma/migrations', import.meta.url));

let servers: Servers;
let store: Store;

beforeAll(async () => {
  servers = await Servers.start();
  const { DATABASE_URL: databaseUrl, REDIS_URL: redisUrl } = servers.env;
  const deadlines = { databaseTimeoutMs: 2000, redisSettings: { timeoutMs: 2000 } };
  store = await Store.open({ databaseUrl, redisUrl, ...deadlines, migrationsFolder, log });
});

afterAll(async () => {
  await store.close();
  await servers.stop();
});

const outageOf = (call: Promise<unknown>) => call.then(() => 'none', describeOutage);
const allAnswer = () => eventually(async () => expect(await store.unreachable()).toEqual([]));

it('names a frozen Redis, and gives up on a call to it', async () => {
  const redis = await RedisConnection.open(servers.env.REDIS_URL, { timeoutMs: 2000 }, log);
  const queues = await Queues.connect(undefined, redis, log);
  onTestFinished(() => queues.close());
  const announce = () =>
    queues.send([{ kind: 'job', subject: crypto.randomUUID(), target: 'default', delayMs: 0 }]);
  await eventually(announce);
  await servers.whileFrozen('redis', async () => {
    const [unreachable, outage] = await Promise.all([store.unreachable(), outageOf(announce())]);
    expect(unreachable).toContain('Redis');
    expect(outage).toBe('Redis did not answer within 2 s.');
  });
  await allAnswer();
  await eventually(announce);
});

it('names a frozen PostgreSQL, and gives up on open connections, new ones and transactions', async () => {
  await eventually(() => store.now());
  await servers.whileFrozen('postgres', async () => {
    const calls = [
      databaseOf(store).table.count(),
      store.now(),
      store.transaction((tx) => tx.alerts.countOpen()),
      // More than the pool has connections.
      ...Array.from({ length: 12 }, () => databaseOf(store).job.count()),
    ];
    const [unreachable, ...outages] = await Promise.all([store.unreachable(), ...calls.map(outageOf)]);
    expect(unreachable).toContain('PostgreSQL');
    expect(outages).toEqual(calls.map(() => expect.stringMatching(/^PostgreSQL /)));
  });
  await allAnswer();
  expect(await eventually(() => databaseOf(store).table.count())).toBe(0);
});

it("ends a late statement's transaction, and lets a migration take its time", async () => {
  const database = new Database({ url: servers.env.DATABASE_URL, isEmbedded: false, timeoutMs: 500, log });
  const { pool, maintenancePool } = database;
  await maintenancePool.query('CREATE TABLE notes (n int); SELECT pg_sleep(0.7)');

  const client = await eventually(() => pool.connect());
  const late = client.query('BEGIN; INSERT INTO notes VALUES (1); SELECT pg_sleep(60)');
  expect(await outageOf(late)).toBe('PostgreSQL did not answer within 0.5 s.');
  client.release();
  expect(pool.totalCount).toBe(0);
  expect((await eventually(() => pool.query('SELECT FROM notes'))).rowCount).toBe(0);
  await database.close();
});

it('takes no other failure of a statement for an outage', async () => {
  await eventually(async () =>
    expect(await outageOf(databaseOf(store).$queryRaw`SELECT 1 / 0`)).toBeUndefined(),
  );
});

it('compiles no statement just in time', async () => {
  const database = new Database({ url: servers.env.DATABASE_URL, isEmbedded: false, log });
  onTestFinished(() => database.close());
  expect((await database.pool.query('SHOW jit')).rows).toEqual([{ jit: 'off' }]);
  expect((await database.pool.query('SHOW max_parallel_workers_per_gather')).rows).toEqual([
    { max_parallel_workers_per_gather: '0' },
  ]);
});
