import { randomUUID } from 'node:crypto';
import { HiveMetastore } from '@laketender/metastores/hive-metastore';
import { openStorage } from '@laketender/storage/open-storage';
import { expect, it, onTestFinished } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually, Program } from '../../../../testing/service/program.ts';
import { RELEASES, StockHudi } from '../../../../testing/stock-hudi.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

const cluster = sharedCluster();
const service = Deployment.forThisFile('hdfs://lake').withEnv(cluster.variables);

const KEYS = 40;
const REGION = "if(id % 2 = 0, 'east', 'west')";
/** The write `ts` changes every key that it divides, in both partitions. */
const upsert = (ts) =>
  `SELECT id, ${ts}L AS ts, ${REGION} AS region FROM range(${KEYS}) WHERE id div 2 % ${ts} = 0`;
const rowsAfter = (writes) =>
  Array.from({ length: KEYS }, (_, id) => ({
    id,
    ts: Math.max(...writes.filter((ts) => (id >> 1) % ts === 0)),
    region: id % 2 === 0 ? 'east' : 'west',
  }));

const synced = (table) =>
  eventually(async () =>
    expect((await service.api.get(`/tables/${table.id}/catalog`)).sync).toMatchObject({ state: 'synced' }),
  );

it.each(IS_LONG ? [6, 8, 9] : [6])(
  "discovers a stock writer's table of version %i in the metastore, serves it beside the writer, and keeps its entries right",
  { timeout: 1_800_000 },
  async (version) => {
    const { api } = service;
    const uris = cluster.metastoreUris;
    const database = `sales_${randomUUID().slice(0, 8)}`;
    const path = cluster.newLocation();
    const settings = JSON.stringify({ ...cluster.settings, 'hive.metastore.uris': uris });
    const hudi = new StockHudi(RELEASES[version], scratchFolder(), 'conformance.catalog_writer', settings);
    onTestFinished(() => hudi.stop());
    const metastore = new HiveMetastore({ uris });
    onTestFinished(() => metastore.close());
    const entryOf = (name) => metastore.find(database, name);
    const select = (name, columns = 'id, ts, region') =>
      hudi.obey({ sql: `SELECT ${columns} FROM ${database}.${name} ORDER BY id` });
    const options = {
      // The HBase in Hudi 0.15.0's bundle is built for Hadoop 2, and cannot read an HFile from this HDFS.
      'hoodie.metadata.enable': String(version > 6),
      'hoodie.table.name': 'trips',
      'hoodie.datasource.write.table.type': 'MERGE_ON_READ',
      'hoodie.datasource.write.recordkey.field': 'id',
      'hoodie.datasource.write.precombine.field': 'ts',
      'hoodie.datasource.write.partitionpath.field': 'region',
      'hoodie.datasource.hive_sync.enable': 'true',
      'hoodie.datasource.hive_sync.mode': 'hms',
      'hoodie.datasource.hive_sync.metastore.uris': uris,
      'hoodie.datasource.hive_sync.database': database,
    };
    await hudi.obey({ path, options, upserts: [upsert(1)] });

    await api.expecting(200, 'PUT', '/metastores/hive', { kind: 'hive', uris });
    const lock = { provider: 'hive-metastore', uris, database: '{database}', table: '{catalogTable}' };
    const rules = [{ match: '*.trips', lock, writer: { engine: 'spark', timezone: 'UTC' } }];
    await api.expecting(200, 'PUT', `/discoveries/v${version}`, {
      metastore: 'hive',
      databases: [database],
      rules,
    });
    const table = await eventually(async () => {
      const found = await api.all(`/tables?search=${database}`);
      expect(found).toMatchObject([{ name: `${database}.trips`, path, lock: { database, table: 'trips' } }]);
      return found[0];
    });
    const { text: pasted } = await api.get(`/tables/${table.id}/writer-settings`);

    // On version 6, the second of these appends to the first one's log.
    await hudi.obey({ path, options, pasted, upserts: [2, 3].map(upsert) });
    expect((await openStorage(path).listNames('east')).filter((name) => name.includes('.log.'))).toHaveLength(
      version === 6 ? 1 : 2,
    );
    const ourRows = async () =>
      (await api.query(`SELECT id::int, ts::int, region FROM "${table.name}" ORDER BY id`)).rows;
    expect(await ourRows()).toEqual(rowsAfter([1, 2, 3]).map(Object.values));

    const compacting = api.run(table, { service: 'compaction' });
    await hudi.obey({ path, options, pasted, upserts: [5, 7].map(upsert) });
    const jobs = [await compacting, await api.run(table, { service: 'compaction' })];
    expect(
      jobs.map(({ state }) => state),
      jobs.map(({ reason }) => reason).join(),
    ).toContain('succeeded');
    expect(jobs.map(({ state }) => state)).not.toContain('failed');
    await synced(table);
    const rows = rowsAfter([1, 2, 3, 5, 7]);
    expect([await select('trips_rt'), await select('trips_ro')]).toEqual([rows, rows]);

    // `sync-table.test.ts` and `aws.test.ts` have the quick form of the rest.
    if (!IS_LONG) return;
    const expiry = await api.run(table, { service: 'expiry', olderThanDays: 1e-6, partitions: ['east'] });
    expect(expiry).toMatchObject({ state: 'succeeded' });
    expect(await api.run(table, { service: 'cleaning', keepVersions: 1 })).toMatchObject({
      state: 'succeeded',
    });
    await synced(table);
    const west = rows.filter(({ region }) => region === 'west');
    expect(await select('trips_rt')).toEqual(west);
    expect(await metastore.partitionsOf(await entryOf('trips_rt'))).toEqual([
      { values: ['west'], location: `${path}/west` },
    ]);

    await hudi.obey({ path, options, pasted, upserts: [upsert(20)] });
    expect(await select('trips_rt')).toEqual([
      { id: 0, ts: 20, region: 'east' },
      { ...west[0], ts: 20 },
      ...west.slice(1),
    ]);
    expect(await metastore.partitionsOf(await entryOf('trips_rt'))).toHaveLength(2);

    // What we register is what Hudi's own sync tool registers, and Spark finds it by name.
    await api.expecting(200, 'PUT', `/tables/${table.id}/catalog`, {
      metastore: 'hive',
      database,
      table: 'ours',
    });
    await synced(table);
    for (const suffix of ['_rt', '_ro'])
      expect(comparable(await entryOf(`ours${suffix}`))).toEqual(comparable(await entryOf(`trips${suffix}`)));
    expect(await select('ours')).toEqual(await select('trips_rt'));

    const catalog = { metastore: 'hive', database, table: 'totals' };
    const sql = `SELECT id, ts * 2 AS twice, region FROM "${table.name}"`;
    const target = {
      path: cluster.newLocation(),
      key: 'id',
      partitionBy: 'region',
      tableVersion: version === 9 ? 9 : 6,
      catalog,
    };
    const step = await api.expecting(201, 'POST', '/pipelines', { name: `totals_${version}`, sql, target });
    await eventually(async () =>
      expect((await api.get(`/tables/${step.table.id}/catalog`)).sync.syncedInstant).not.toBeNull(),
    );
    const doubled = (await select('trips_rt')).map(({ id, ts, region }) => ({ id, twice: 2 * ts, region }));
    expect(await select('totals', 'id, twice, region')).toEqual(doubled);

    const variables = { ...cluster.variables, ...(await hudi.obey({ engine: true })) };
    const onSpark = ['--engine', 'spark', '--lock', `${uris.replace('thrift', 'hms')}/${database}/trips`];
    const current = await select('trips_rt');
    expect(await select('trips_ro')).not.toEqual(current);
    for (const command of [['compact'], ['clean', '--keep-versions', '1']]) {
      const run = Program.laketender([...command, path, ...onSpark], variables);
      expect(await run.ended, run.output).toBe(0);
    }
    expect([await select('trips_rt'), await select('trips_ro')]).toEqual([current, current]);
    expect(
      (await openStorage(path).listNames('west')).filter((name) => name.endsWith('.parquet')),
    ).toHaveLength(1);
  },
);

function comparable({ columns, partitionKeys, parameters, ...entry }) {
  const kept = [
    'EXTERNAL',
    'spark.sql.sources.provider',
    'spark.sql.sources.schema.partCol.0',
    'last_commit_time_sync',
  ];
  return {
    ...entry,
    name: undefined,
    columns: [...columns, ...partitionKeys].map(({ name, type }) => `${name} ${type}`),
    parameters: kept.map((name) => parameters[name]),
    sparkSchema: JSON.parse(parameters['spark.sql.sources.schema.part.0']),
  };
}
