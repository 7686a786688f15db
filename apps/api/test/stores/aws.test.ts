import { GlueCatalog } from '@laketender/metastores/glue-catalog';
import { syncTable } from '@laketender/metastores/sync/sync-table';
import { openStorage } from '@laketender/storage/open-storage';
import { openTable } from '@laketender/table-format/table/hudi-table';
import pg from 'pg';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { readValues } from '../../../../testing/rows.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { eventually, Program } from '../../../../testing/service/program.ts';
import { AmazonLockClient, dynamoDbForThisFile, LOCK_TABLE } from '../../../../testing/storage/dynamodb.ts';
import { glueForThisFile } from '../../../../testing/storage/glue.ts';
import { BUCKET, Minio } from '../../../../testing/storage/minio.ts';

const minio = Minio.forThisFile();
const dynamoDb = dynamoDbForThisFile();
glueForThisFile();
const SECRET = 'testsecret';
/** The server's own key is not one that the store knows. */
const service = Deployment.forThisFile(`s3://${BUCKET}`).withEnv({
  AWS_SECRET_ACCESS_KEY: 'a wrong secret',
  LAKETENDER_SECRET_KEY: 'a key that is long enough for this test',
});
const amazon = new AmazonLockClient();
const glue = new GlueCatalog({});

beforeAll(() => amazon.start(dynamoDb.port));
afterAll(() => amazon.stop());

const put = (route, body, status = 200, api = service.api) => api.expecting(status, 'PUT', route, body);
const withKey = (prefix, secretAccessKey = SECRET) => ({ prefix, accessKeyId: 'testkey', secretAccessKey });
const syncOf = async ({ id }, api = service.api) => (await api.get(`/tables/${id}/catalog`)).sync;
const becomes = (table, expected) =>
  eventually(async () => expect(await syncOf(table)).toMatchObject(expected));
const partitionsOf = async (database, name) =>
  (await glue.partitionsOf(await glue.find(database, name))).map(({ values }) => values[0]).sort();

it('reaches a table with the key of its longest prefix, and shows that key nowhere', async () => {
  const { api } = service;
  const path = await minio.copyOf('v9_mor_backlog', `s3://${BUCKET}/finance/ledger`);
  const register = (status) =>
    api.expecting(status, 'POST', '/tables', { path, name: 'ledger', lock: { provider: 'storage' } });
  expect((await register(422)).detail).toContain('rejects the AWS credentials of the environment');
  await put('/storages/bucket', withKey(`s3a://${BUCKET}/`, 'another wrong secret'));
  await put('/storages/similar', withKey(`s3://${BUCKET}/finance/led`));
  expect((await register(422)).detail).toContain('rejects the AWS credentials of the storage "bucket"');

  await put('/storages/finance', withKey(`s3://${BUCKET}/finance`, `${SECRET}\n`));
  const table = await register(201);
  // A secret that is left out stays.
  const saved = await put('/storages/finance', {
    prefix: `s3://${BUCKET}/finance`,
    accessKeyId: 'testkey',
    requesterPays: true,
  });

  expect(saved).toMatchObject({
    kind: 'S3',
    settings: { accessKeyId: 'testkey', requesterPays: true },
    secrets: ['secretAccessKey'],
  });
  const rows = (await readValues(path)).length;
  const job = await api.run(table, { service: 'compaction' });
  expect(job).toMatchObject({ state: 'succeeded' });
  expect((await api.query('SELECT count(*)::int FROM ledger')).rows).toEqual([[rows]]);
  const shown = [
    await api.all('/storages'),
    await api.all('/audit'),
    await api.logOf(job),
    service.programs.map(({ output }) => output),
  ];
  expect(JSON.stringify(shown)).not.toContain(SECRET);
  const database = new pg.Client(service.servers.env.DATABASE_URL);
  await database.connect();
  const { rows: stored } = await database
    .query('SELECT settings FROM storages')
    .finally(() => database.end());
  expect(JSON.stringify(stored)).toMatch(/encrypted:v1/);
  expect(JSON.stringify(stored)).not.toContain(SECRET);

  // The processes that have served this table keep nothing by which to reach it.
  await api.expecting(204, 'DELETE', '/storages/finance');
  await eventually(async () =>
    expect((await api.send('POST', '/query', { sql: 'FROM ledger' })).body.detail).toContain(
      'rejects the AWS credentials of the storage "bucket"',
    ),
  );
  await api.expecting(204, 'DELETE', `/tables/${table.id}`);
});

it.each([
  [{ prefix: '/data' }, 422, 'has no settings'],
  [{ prefix: `s3://${BUCKET}/a`, accountKey: 'x' }, 400, 'S3 has no field "accountKey"'],
  [{ prefix: `s3://${BUCKET}/a`, requesterPays: 'yes' }, 400, 'true or false'],
  [{ prefix: `s3://${BUCKET}/a`, accessKeyId: 'x' }, 422, 'secretAccessKey is missing'],
  [{ prefix: `s3://${BUCKET}/a`, endpoint: 'lake:9000' }, 422, 'http://'],
  [{ prefix: `s3://${BUCKET}` }, 409, 'already has the prefix'],
  [
    { prefix: 'gs://lake', serviceAccountKey: '{"type": "external_account"}' },
    422,
    "a service account's key file",
  ],
])('refuses the storage %j', async (body, status, cause) => {
  expect((await put('/storages/bad', body, status)).detail).toContain(cause);
});

it("discovers a table in Glue, serves it under the DynamoDB lock beside Amazon's client, and keeps Glue right", async () => {
  const { api } = service;
  const path = await minio.copyOf('v6_mor_rolled_back', `s3://${BUCKET}/sales/trips`);
  await syncTable(glue, {
    storage: openStorage(path),
    database: 'sales',
    table: 'trips',
    creates: true,
    isOwn: async () => true,
  });
  await glue.create({
    ...(await glue.find('sales', 'trips')),
    name: 'foreign',
    location: 's3://other/t',
    serdeParameters: {},
  });
  const rows = await readValues(path);
  await put('/storages/sales', withKey(`s3://${BUCKET}/sales`));
  await put('/metastores/glue', { kind: 'glue', accessKeyId: 'testkey', secretAccessKey: SECRET });
  const rules = [
    {
      match: 'sales.*',
      lock: { provider: 'dynamodb', table: LOCK_TABLE, key: 'of-{catalogTable}' },
      writer: { timezone: 'UTC' },
    },
  ];

  const preview = await api.expecting(200, 'POST', '/discoveries/preview', { metastore: 'glue', rules });
  await put('/discoveries/glue', {
    metastore: 'glue',
    rules: [...rules, { match: '*.foreign', exclude: true }],
  });

  expect(preview.tables).toMatchObject([{ name: 'sales.trips', path, action: 'add', lock: 'dynamodb' }]);
  expect(preview.problems).toEqual([
    { path: 'sales.foreign', error: expect.stringContaining('LAKETENDER_TABLE_ROOTS') },
  ]);
  await eventually(async () =>
    expect((await api.get('/discoveries/glue')).lastScan).toMatchObject({
      added: 1,
      excluded: 1,
      problems: [],
    }),
  );
  const [table] = await api.all('/tables?search=sales.trips');
  expect(await syncOf(table)).toMatchObject({
    metastore: 'glue',
    database: 'sales',
    table: 'trips',
    state: 'idle',
  });

  await amazon.acquire('of-trips');
  const job = await api.compact(table);
  await eventually(async () =>
    expect(JSON.stringify(await api.logOf(job))).toContain(
      `Waiting for the lock dynamodb://${LOCK_TABLE}/of-trips`,
    ),
  );
  await amazon.release('of-trips');
  expect(await api.finished(job)).toMatchObject({ state: 'succeeded' });
  expect(await readValues(path)).toEqual(rows);

  expect(
    await api.run(table, { service: 'expiry', olderThanDays: 1e-6, partitions: ['east'] }),
  ).toMatchObject({ state: 'succeeded' });
  await becomes(table, { state: 'synced' });
  expect([await partitionsOf('sales', 'trips_ro'), await partitionsOf('sales', 'trips_rt')]).toEqual([
    ['west'],
    ['west'],
  ]);
  expect((await glue.find('sales', 'trips_rt')).parameters.last_commit_time_sync).toBe(
    (await syncOf(table)).syncedInstant,
  );
  expect((await api.expecting(409, 'DELETE', '/metastores/glue')).detail).toContain('The discovery glue');
});

it('registers the table of an ingestion and of an export', async () => {
  const { api } = service;
  const catalog = (table) => ({ metastore: 'glue', database: 'bronze', table });
  const target = { path: `s3://${BUCKET}/sales/sample`, key: 'id', catalog: catalog('Sample') };

  const { id, table } = await api.expecting(201, 'POST', '/ingestions', {
    name: 'sample',
    source: { kind: 'sample' },
    target,
    commitSeconds: 1,
  });

  await becomes(table, { syncedInstant: expect.any(String) });
  await api.expecting(200, 'PATCH', `/ingestions/${id}`, { paused: true });
  expect(await glue.find('bronze', 'sample_rt')).toMatchObject({ location: target.path });

  await api.expecting(201, 'POST', '/snapshots', { name: 'frozen', table: 'sales.trips' });
  const path = `s3://${BUCKET}/sales/exported`;
  await api.expecting(400, 'POST', '/snapshots/frozen/exports', {
    path,
    format: 'parquet',
    catalog: catalog('frozen'),
  });
  await api.expecting(202, 'POST', '/snapshots/frozen/exports', {
    path,
    format: 'hudi',
    catalog: catalog('frozen'),
  });
  await eventually(async () =>
    expect(await api.all('/snapshots/frozen/exports')).toMatchObject([
      { state: 'succeeded', catalog: { state: 'synced' } },
    ]),
  );
  expect(await glue.find('bronze', 'frozen')).toMatchObject({ location: path });
});

it("alerts on the exported table while an export's sync keeps failing, until it passes or is dropped", async () => {
  const { api } = service;
  const down = { kind: 'hive', uris: `thrift://127.0.0.1:${await freePort()}` };
  const names = ['dropped', 'mended'];
  const alerted = async () =>
    (await api.all('/alerts?state=open'))
      .filter(({ finding }) => finding.rule.startsWith('export-sync:'))
      .map(({ table, finding }) => `${table.name} ${finding.rule}`)
      .sort();
  const alertsFor = (...some) => some.map((name) => `sales.trips export-sync:bronze.${name}`);
  for (const name of names) {
    await put(`/metastores/${name}`, down);
    await api.expecting(202, 'POST', '/snapshots/frozen/exports', {
      path: `s3://${BUCKET}/sales/${name}`,
      format: 'hudi',
      catalog: { metastore: name, database: 'bronze', table: name },
    });
  }
  await eventually(async () => expect(await alerted()).toEqual(alertsFor(...names)));

  await api.expecting(204, 'DELETE', '/metastores/dropped');
  await eventually(async () => expect(await alerted()).toEqual(alertsFor('mended')));
  await put('/metastores/mended', { kind: 'glue' });
  await eventually(async () => expect(await alerted()).toEqual([]));
});

it('lets an operator register only in an open database, and shows a failing sync, which fails no job', async () => {
  const { api } = service;
  const operator = await api.issue('olga', 'operator');
  const table = await api.register({ path: service.copyOf('v9_mor_backlog'), lock: { provider: 'none' } });
  const route = `/tables/${table.id}/catalog`;
  const down = { kind: 'hive', uris: `thrift://127.0.0.1:${await freePort()}`, openDatabases: ['Team'] };
  await put('/metastores/moving', down);
  expect(
    (await put(route, { metastore: 'moving', database: 'sales', table: 't' }, 403, operator)).detail,
  ).toContain('openDatabases');
  expect(await operator.get('/metastores/glue')).toEqual({
    name: 'glue',
    kind: 'glue',
    openDatabases: [],
    settings: {},
    secrets: [],
  });

  await put(route, { metastore: 'moving', database: 'team', table: 'my-table' }, 422, operator);
  await put(route, { metastore: 'moving', database: 'team', table: 't' }, 200, operator);

  await becomes(table, { state: 'failing', error: expect.stringContaining('cannot be reached') });
  expect(await syncOf(table, operator)).toMatchObject({ state: 'failing', error: 'An admin can see why.' });
  expect(await api.run(table, { service: 'compaction' })).toMatchObject({ state: 'succeeded' });
  const alerts = async () =>
    (await api.all(`/alerts?state=open&table=${table.id}`)).filter(
      ({ finding }) => finding.rule === 'catalog-sync',
    );
  await eventually(async () => expect(await alerts()).toHaveLength(1));

  await put('/metastores/moving', { kind: 'glue' });

  await becomes(table, { state: 'synced', error: null });
  await eventually(async () => expect(await alerts()).toEqual([]));
});

it('syncs a table that we registered after a commit that the service did not make', async () => {
  const { api } = service;
  const path = service.copyOf('v9_mor_backlog');
  const table = await api.register({ path });
  await put('/metastores/plain', { kind: 'glue' });
  await put(`/tables/${table.id}/catalog`, { metastore: 'plain', database: 'outside', table: 't' });
  await becomes(table, { state: 'synced' });

  const run = Program.laketender(['compact', path, '--lock', 'none']);
  expect(await run.ended, run.output).toBe(0);

  const { time } = (await openTable(path)).timeline.completedWrites.at(-1);
  await becomes(table, { state: 'synced', syncedInstant: time });
});
