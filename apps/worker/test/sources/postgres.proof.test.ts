import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { TableWriter } from '@laketender/engine/write/table-writer';
import { describe, expect, it } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { databaseTests, ingestingFrom, NO_DIFFERENCE } from '../../../../testing/sources/database-tests.ts';
import { Postgres } from '../../../../testing/sources/databases.ts';

const deployment = Deployment.forThisFile().observingRarely().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });
const servers = [new Postgres(18), ...(IS_LONG ? [new Postgres()] : [])];

describe.each(servers)('$label', (postgres) => {
  const ingestions = ingestingFrom(deployment, postgres);
  const published = async () =>
    (
      await postgres.sql(
        "SELECT tablename FROM pg_publication_tables WHERE pubname LIKE 'laketender%' ORDER BY 1",
      )
    ).map(({ tablename }) => tablename);

  databaseTests(ingestions);

  it('lets the source go on writing, with generated columns, deferrable keys and any replica identity', async () => {
    const tables = {
      computed: '(id int PRIMARY KEY, v int, note text, twice int GENERATED ALWAYS AS (v * 2) STORED)',
      deferred: '(id int PRIMARY KEY DEFERRABLE, v int)',
      by_index:
        '(id int PRIMARY KEY, v int NOT NULL UNIQUE); ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_v_key',
    };
    const started: Record<string, Awaited<ReturnType<typeof ingestions.start>>> = {};
    for (const [name, definition] of Object.entries(tables)) {
      await postgres.sql(
        `CREATE TABLE ${name} ${definition}; INSERT INTO ${name} (id, v) VALUES (1, 1), (2, 2), (3, 3)`,
      );
      started[name] = await ingestions.start(name);
    }
    for (const [name, ingesting] of Object.entries(started)) {
      await ingesting.becomes({ records: 3 });
      await postgres.sql(`UPDATE ${name} SET v = v + 10; DELETE FROM ${name} WHERE id = 1`);
    }
    await postgres.sql(
      'UPDATE deferred SET id = id + 1; SET CONSTRAINTS ALL DEFERRED; INSERT INTO deferred VALUES (3, 0); DELETE FROM deferred WHERE v = 0',
    );
    await ingestions.equalsSource(started.deferred);
    await ingestions.equalsSource(started.by_index);
    await started.computed.holds(
      [12, 13].map((v) => ({ id: v - 10, v, note: null, ...(postgres.version && { twice: 2 * v }) })),
    );
    expect(await postgres.sql("SELECT relreplident FROM pg_class WHERE relname = 'computed'")).toEqual([
      { relreplident: 'd' },
    ]);
    if (postgres.version)
      await postgres.sql(
        'ALTER TABLE computed ADD half int GENERATED ALWAYS AS (v / 2) VIRTUAL; UPDATE computed SET v = 1',
      );

    // Without a primary key, a published table takes no update.
    await started.deferred.pause();
    await postgres.sql(
      'ALTER TABLE computed DROP CONSTRAINT computed_pkey; ALTER TABLE deferred REPLICA IDENTITY NOTHING',
    );
    await started.computed.failsWith('has no primary key');
    await eventually(async () => expect(await published()).toEqual(['by_index']));
    await postgres.sql('UPDATE computed SET v = 0; UPDATE deferred SET v = 0');
    await started.deferred.change({ paused: false });
    await ingestions.equalsSource(started.deferred);
  });

  it('refuses a table that it could not publish without failing its writes, and changes nothing', async () => {
    await postgres.sql(`CREATE TABLE listed (id int PRIMARY KEY DEFERRABLE, code int NOT NULL UNIQUE, secret text);
    ALTER TABLE listed REPLICA IDENTITY USING INDEX listed_code_key; CREATE PUBLICATION theirs FOR TABLE listed (id, code);
    CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY)`);
    expect(await ingestions.refuses('listed')).toContain(
      'the publication theirs leaves out some of its columns',
    );
    expect(await ingestions.refuses('unlogged')).toContain('its changes are not in the log');
    await postgres.sql(
      "INSERT INTO listed VALUES (1, 1, ''); UPDATE listed SET secret = 'x'; DROP PUBLICATION theirs",
    );
    if (!postgres.version) return;
    await postgres.sql(`CREATE TABLE virtual (id int PRIMARY KEY DEFERRABLE, twice int GENERATED ALWAYS AS (id * 2));
    CREATE TABLE whole (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2)); ALTER TABLE whole REPLICA IDENTITY FULL;
    CREATE TABLE shared (id int PRIMARY KEY DEFERRABLE, twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE PUBLICATION theirs FOR TABLE shared`);
    for (const table of ['virtual', 'whole'])
      expect(await ingestions.refuses(table)).toContain('its virtual column twice');
    expect(await ingestions.refuses('shared')).toContain('the publication theirs');
    await postgres.sql('DROP PUBLICATION theirs');
  });

  it('keeps a large value of a later partition through a new key, and follows a renamed label and a dropped slot', async () => {
    await postgres.sql(`CREATE TYPE mood AS ENUM ('new'); CREATE TABLE later (id int PRIMARY KEY, m mood, note text) PARTITION BY RANGE (id);
    CREATE TABLE later_1 PARTITION OF later FOR VALUES FROM (0) TO (10); INSERT INTO later VALUES (1, 'new', 'a')`);
    const later = await ingestions.start('later');
    await ingestions.equalsSource(later);
    await postgres.sql(`CREATE TABLE later_2 PARTITION OF later FOR VALUES FROM (10) TO (20);
    INSERT INTO later VALUES (11, 'new', '${randomBytes(20_000).toString('hex')}')`);
    for (const statement of [
      'SELECT',
      'UPDATE later SET id = 12 WHERE id = 11',
      "ALTER TYPE mood RENAME VALUE 'new' TO 'old'",
    ]) {
      await postgres.sql(statement);
      await ingestions.equalsSource(later, statement);
    }
    await later.pause();
    await eventually(() =>
      postgres.sql('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots'),
    );
    await postgres.sql('DELETE FROM later WHERE id = 1');
    await later.change({ paused: false });
    await later.becomes({
      lastComparison: { reason: expect.stringContaining('replication slot'), removed: 1 },
      lastError: null,
    });
    await ingestions.equalsSource(later);
  });

  it('follows changes within nested types, and under a passing replica identity, and stops at an inheriting table', async () => {
    await postgres.sql(`CREATE TYPE grade AS ENUM ('a'); CREATE DOMAIN marked AS grade; CREATE TYPE pair AS (x int, y int);
    CREATE TABLE nested (id int PRIMARY KEY, code int NOT NULL UNIQUE, marks marked[], p pair);
    INSERT INTO nested VALUES (1, 1, '{a}', '(1,2)')`);
    const nested = await ingestions.start('nested');
    await ingestions.equalsSource(nested);
    for (const statement of [
      "ALTER TYPE grade RENAME VALUE 'a' TO 'b'",
      'ALTER TYPE pair DROP ATTRIBUTE x',
      `ALTER TABLE nested REPLICA IDENTITY USING INDEX nested_code_key; UPDATE nested SET id = 10;
      ALTER TABLE nested REPLICA IDENTITY DEFAULT`,
    ]) {
      await postgres.sql(statement);
      await ingestions.equalsSource(nested, statement);
    }
    await postgres.sql('CREATE TABLE heir () INHERITS (nested)');
    await nested.failsWith('heir inherits from');
    expect(await ingestions.refuses('nested', { password: undefined })).toContain('it asks for a password');
  });

  it('takes over from the position and the publication that release 0.1.0 left, and repairs what it missed', async () => {
    await postgres.sql(`CREATE TABLE older (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE older_all PARTITION OF older FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO older VALUES (1), (2)`);
    const older = await ingestions.start('older', { paused: true });
    const { id } = older.created;
    const slot = `laketender_${id.replaceAll('-', '')}`;
    await postgres.sql(`CREATE PUBLICATION ${slot} FOR TABLE older WITH (publish_via_partition_root)`);
    const [{ lsn }] = await postgres.sql(
      `SELECT lsn FROM pg_create_logical_replication_slot('${slot}', 'pgoutput')`,
    );
    const writer = await TableWriter.open(older.path, { lock: { provider: 'filesystem' } });
    const batch = await writer.newBatch();
    batch.declare([{ name: 'id', type: { kind: 'int' } }]);
    batch.add([1, 3].map((key) => ({ op: 'upsert', row: { id: key } })));
    const to = JSON.stringify({ position: { log: lsn, ranges: [], seen: ['id int'] }, replayed: [] });
    await writer.commit(batch, 'upsert', { stream: id, from: null, to });
    await Promise.all([batch.close(), writer.close()]);

    await older.change({ paused: false });
    await older.becomes({ lastComparison: { rows: 2, written: 1, removed: 1 } });
    await postgres.sql('INSERT INTO older VALUES (4)');
    await ingestions.equalsSource(older);
    expect(await published()).toEqual(['older_all']);
  });

  it('stops, and says why, at a type or a key that the table cannot take', async () => {
    await postgres.sql('CREATE TABLE retyped (id int PRIMARY KEY, v int); INSERT INTO retyped VALUES (1, 1)');
    const retyped = await ingestions.start('retyped');
    await ingestions.equalsSource(retyped);
    await postgres.sql("ALTER TABLE retyped ALTER v TYPE text USING 'no. ' || v");
    await retyped.failsWith('the column v is now of the type string');
    await postgres.sql('ALTER TABLE retyped DROP CONSTRAINT retyped_pkey, ADD PRIMARY KEY (v)');
    await retyped.failsWith('the primary key is now v');
    await postgres.sql(
      'ALTER TABLE retyped DROP CONSTRAINT retyped_pkey, ADD PRIMARY KEY (id), ALTER v TYPE bigint USING 1e10',
    );
    await retyped.change({ paused: false });
    await retyped.holds([{ id: 1, v: 1e10 }]);
  });

  it('gives the same exact values from the copy and from the log', async () => {
    const large = randomBytes(20_000).toString('hex');
    const values = `-9223372036854775808, 12345678901234567890.123456789, 1e40, '2024-02-29 23:59:59.999999+13', '1969-12-31 00:00:00.000001',
    '0001-01-01', 0.1, 'NaN', true, '\\x00ff', '{"a": 1}', '{1,NULL}', '${large}', 'infinity', '-infinity', 'NaN'`;
    await postgres.sql(`CREATE TABLE "Typed" (id int PRIMARY KEY, big bigint, price numeric(29,9), free numeric, zoned timestamptz, plain timestamp,
    day date, small real, wide float8, flag bool, raw bytea, doc jsonb, list int[], "long text" text,
    until timestamptz, since date, unknown numeric(5,2)); INSERT INTO "Typed" VALUES (1, ${values})`);
    const row = {
      ...{
        big: '-9223372036854775808n',
        price: '12345678901234567890.123456789',
        free: `1${'0'.repeat(40)}`,
      },
      ...{ zoned: '2024-02-29T10:59:59.999999Z', plain: '1969-12-31T00:00:00.000001Z', day: '0001-01-01' },
      ...{
        small: 0.1,
        wide: 'NaN',
        flag: true,
        raw: 'AP8=',
        doc: '{"a": 1}',
        list: '{1,NULL}',
        long_text: large,
        until: '9999-12-31T23:59:59.999999Z',
        since: '0001-01-01',
        unknown: null,
      },
    };
    const typed = await ingestions.start('Typed');
    await typed.holds([{ id: 1, ...row }]);
    // The log leaves out a large value that an update did not change.
    await postgres.sql(
      `INSERT INTO "Typed" VALUES (2, ${values}); UPDATE "Typed" SET flag = false WHERE id = 1`,
    );
    await typed.holds([
      { id: 1, ...row, flag: false },
      { id: 2, ...row },
    ]);
    expect(await ingestions.compare(typed, 'reconcile')).toMatchObject({ rows: 2, ...NO_DIFFERENCE });
  });

  it.runIf(IS_LONG)('copies a default that is in the log before queries see it', async () => {
    await postgres.sql('CREATE TABLE early (id int PRIMARY KEY); INSERT INTO early VALUES (1), (2)');
    const early = await ingestions.start('early');
    await early.holds([{ id: 1 }, { id: 2 }]);
    const awaitStandby = async (name) => {
      await postgres.sql(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
      await postgres.sql('SELECT pg_reload_conf(), pg_sleep(0.5)');
    };
    await awaitStandby('absent');
    const altering = postgres.sql(
      'ALTER TABLE early ADD n int DEFAULT 7; UPDATE early SET n = 8 WHERE id = 1',
    );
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
  });

  it('warns while its slot lags, misses no transaction that overlaps another, and drops the slot', async () => {
    await postgres.sql('CREATE TABLE pairs (id int PRIMARY KEY); INSERT INTO pairs VALUES (0)');
    const pairs = await ingestions.start('pairs', { source: { slotWarningBytes: 2 ** 20 } });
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
      await postgres.sql(
        'SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication',
      ),
    ).toEqual([]);
  });
});
