import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { databaseTests } from '../../../testing/sources/database-tests.ts';
import { Postgres } from '../../../testing/sources/databases.ts';
import { Ingesting } from '../../../testing/sources/ingesting.ts';

const postgres = new Postgres();
beforeAll(() => postgres.start());
afterAll(() => postgres.stop());
const deployment = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });
const ingest = (table, source = {}) =>
  Ingesting.start(deployment, table, { ...postgres.connection, table, ...source });

databaseTests(deployment, postgres);

it('gives the same exact values from the copy and from the log', async () => {
  const large = randomBytes(20_000).toString('hex');
  const values = `-9223372036854775808, 12345678901234567890.123456789, 1e40, '2024-02-29 23:59:59.999999+13', '1969-12-31 00:00:00.000001',
    '0001-01-01', 0.1, 'NaN', true, '\\x00ff', '{"a": 1}', '{1,NULL}', '${large}'`;
  await postgres.sql(`CREATE TABLE "Typed" (id int PRIMARY KEY, big bigint, price numeric(29,9), free numeric, zoned timestamptz, plain timestamp,
    day date, small real, wide float8, flag bool, raw bytea, doc jsonb, list int[], "long text" text); INSERT INTO "Typed" VALUES (1, ${values})`);
  const row = {
    ...{ big: '-9223372036854775808n', price: '12345678901234567890.123456789', free: `1${'0'.repeat(40)}` },
    ...{ zoned: '2024-02-29T10:59:59.999999Z', plain: '1969-12-31T00:00:00.000001Z', day: '0001-01-01' },
    ...{
      small: 0.1,
      wide: 'NaN',
      flag: true,
      raw: 'AP8=',
      doc: '{"a": 1}',
      list: '{1,NULL}',
      long_text: large,
    },
  };
  const typed = await ingest('Typed');
  await typed.holds([{ id: 1, ...row }]);
  // The log leaves out a large value that an update did not change.
  await postgres.sql(
    `INSERT INTO "Typed" VALUES (2, ${values}); UPDATE "Typed" SET flag = false WHERE id = 1`,
  );
  await typed.holds([
    { id: 1, ...row, flag: false },
    { id: 2, ...row },
  ]);
  await typed.remove();
});

it('copies a default that is in the log before queries see it', async () => {
  await postgres.sql('CREATE TABLE early (id int PRIMARY KEY); INSERT INTO early VALUES (1), (2)');
  const early = await ingest('early');
  await early.holds([{ id: 1 }, { id: 2 }]);
  const awaitStandby = async (name) => {
    await postgres.sql(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
    await postgres.sql('SELECT pg_reload_conf(), pg_sleep(0.5)');
  };
  await awaitStandby('absent');
  const altering = postgres.sql('ALTER TABLE early ADD n int DEFAULT 7; UPDATE early SET n = 8 WHERE id = 1');
  await eventually(async () =>
    expect(
      await postgres.sql(`SELECT 1 AS sent FROM pg_stat_replication, pg_stat_activity waiting
        WHERE waiting.wait_event = 'SyncRep' AND sent_lsn >= pg_current_wal_flush_lsn()`),
    ).toEqual([{ sent: 1 }]),
  );
  await sleep(1500);
  await awaitStandby('');
  await altering;
  await early.holds([
    { id: 1, n: 8 },
    { id: 2, n: 7 },
  ]);
  await early.remove();
});

it('warns while its slot lags, misses no transaction that overlaps another, and drops the slot', async () => {
  await postgres.sql('CREATE TABLE pairs (id int PRIMARY KEY); INSERT INTO pairs VALUES (0)');
  const pairs = await ingest('pairs', { slotWarningBytes: 2 ** 20 });
  await pairs.holds([{ id: 0 }]);
  await pairs.pause();
  const sessions = [await postgres.session(), await postgres.session()];
  for (const [i, session] of sessions.entries())
    await session.query(`BEGIN; INSERT INTO pairs VALUES (${i + 1})`);
  for (const session of sessions) await session.query('COMMIT').then(() => session.release());
  await postgres.sql('CREATE TABLE noise AS SELECT generate_series(1, 400000)');
  await pairs.becomes({ warning: expect.stringContaining('replication slot holds back') });

  await pairs.change({ paused: false, commitRecords: 1 });
  await pairs.holds([{ id: 0 }, { id: 1 }, { id: 2 }]);
  await pairs.remove();
  expect(
    await postgres.sql('SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication'),
  ).toEqual([]);
});
