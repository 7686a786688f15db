import { mkdirSync, readdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';

const service = Deployment.forThisFile().observingRarely();
const FIELDS = [
  { name: 'id', type: 'string' },
  { name: 'ts', type: 'long' },
  ...['team', 'email', 'note'].map((name) => ({ name, type: 'string' })),
];
/** Whatever the view hides has this in it. The number is too long to turn up in an id or a hash by chance. */
const SECRET = /hush|73918246/;
const VIEW = {
  table: 'events',
  columns: ['id', 'ts', 'email'],
  filter: "team = 'blue' AND note <> 'hush-filter'",
  masks: { email: 'hash' },
};
let events, table, blue, viewer, outside;

const post = (client, sql) => client.send('POST', '/query', { sql });
const tableIn = (name) => {
  mkdirSync(join(service.root, name));
  return new SyntheticTable({ path: join(service.root, name), fields: FIELDS });
};

beforeAll(async () => {
  events = tableIn('hush-path');
  events.upsert([
    { id: 'b1', ts: 1n, team: 'blue', email: 'hush-1@example.com', note: 'hush-note' },
    { id: 'b2', ts: 2n, team: 'blue', email: 'hush-2@example.com', note: 'hush-note' },
    { id: 'hush-red', ts: 73918246n, team: 'red', email: 'hush-3@example.com', note: 'hush-note' },
  ]);
  outside = join(service.root, 'file.csv');
  writeFileSync(outside, 'a\nhush-file\n');
  table = await service.api.register({ path: events.path, name: 'events', lock: { provider: 'none' } });
  await service.api.expecting(201, 'POST', '/views', { ...VIEW, name: 'blue_events', grants: ['blue'] });
  await service.api.expecting(201, 'POST', '/views', {
    name: 'red_events',
    table: 'events',
    grants: ['red'],
  });
  await service.api.expecting(201, 'POST', '/snapshots', { name: 'pinned_events', table: 'events' });
  [blue, viewer] = [await service.api.issue('blue', 'reader'), await service.api.issue('watcher', 'viewer')];
});

describe('a reader', () => {
  it('gets the rows and columns of its view, masked, and is audited', async () => {
    const sql = 'SELECT *\nFROM Blue_Events ORDER BY id';
    const hash = expect.stringMatching(/^[0-9a-f]{64}$/);

    expect(await blue.query(sql)).toMatchObject({
      columns: ['id', 'ts', 'email'],
      rows: [
        ['b1', 1, hash],
        ['b2', 2, hash],
      ],
      answeredFrom: 'source',
      files: null,
    });
    expect(await service.api.all('/audit?target=blue_events&actor=blue')).toMatchObject([
      { action: 'read a view', outcome: 'succeeded', detail: sql },
    ]);
    expect(await blue.all('/catalog')).toEqual([{ name: 'blue_events', kind: 'view' }]);
    expect(await blue.all('/queries')).toMatchObject([{ sql, rows: 2 }]);
    expect(await viewer.all('/queries')).toEqual([]);
  });

  it.each([
    'FROM events',
    'FROM red_events',
    'FROM pinned_events',
    'FROM main.events',
    'FROM memory.main.blue_events',
    'SELECT (SELECT max(note) FROM events) FROM blue_events',
    'FROM blue_events UNION ALL BY NAME FROM events',
    'WITH events AS (FROM events) FROM events',
    'FROM events, (WITH events AS (SELECT 1) SELECT 2)',
    'DESCRIBE events',
    'SUMMARIZE events',
    "FROM changes('events', '0')",
    "FROM changes('blue_events', '0')",
    "FROM incremental('blue_events', '0')",
    "FROM as_of('blue_events', '2030-01-01')",
    'FROM blue_events AT (VERSION => 1)',
    'SELECT note FROM blue_events',
    "FROM blue_events WHERE team = 'red'",
    'SELECT _hoodie_record_key, _hoodie_file_name FROM blue_events',
    'SELECT filename, file_row_number FROM blue_events',
    "FROM query('FROM events')",
    "FROM query_table('events')",
    "FROM json_execute_serialized_sql(json_serialize_sql('FROM duckdb_settings()'))",
    "SELECT json_serialize_plan('FROM blue_events')",
    'EXPLAIN FROM blue_events',
    'EXPLAIN ANALYZE FROM blue_events',
    'FROM (EXPLAIN FROM blue_events)',
    'SHOW TABLES',
    'SHOW ALL TABLES',
    'FROM information_schema.tables',
    'FROM duckdb_views()',
    'FROM duckdb_views',
    'FROM duckdb_views, (WITH duckdb_views AS (SELECT 1) SELECT 2)',
    'FROM pg_catalog.pg_settings',
    'FROM sqlite_master',
    'FROM duckdb_settings()',
    'SELECT pg_get_viewdef(1)',
    "SELECT current_setting('temp_directory')",
    "SELECT 'temp_directory'.current_setting()",
    "SELECT getenv('LAKETENDER_TABLE_ROOTS')",
    'SELECT stats(ts) FROM blue_events',
    'PRAGMA database_list',
    'CALL pragma_version()',
    'SET enable_external_access = true',
    'LOAD json',
    "ATTACH ':memory:' AS other",
    'CREATE TABLE t AS FROM blue_events',
    'DELETE FROM blue_events',
    'WITH d AS (DELETE FROM blue_events RETURNING *) FROM d',
    'SELECT 1; FROM events',
    "FROM read_csv('FILE')",
    "FROM read_text('FILE')",
    "FROM 'FILE'",
    "FROM glob('FILE')",
    "FROM parquet_metadata('FILE')",
    "COPY blue_events TO 'FILE'",
  ])('is refused `%s`, and learns nothing from that', async (attempt) => {
    const { status, body } = await post(blue, attempt.replace('FILE', outside));

    expect([400, 403]).toContain(status);
    expect(JSON.stringify(body)).not.toMatch(SECRET);
  });

  it('cannot tell a name that it may not read from one that does not exist', async () => {
    const answers = await Promise.all(
      ['events', 'red_events', 'nothing'].map((name) => post(blue, `FROM ${name}`)),
    );

    expect(answers.map(({ status, body }) => `${status} ${body.detail.replace(/".*"/, '')}`)).toEqual(
      Array(3).fill('403 No table, snapshot or view that you may read is named .'),
    );
    expect((await blue.send('GET', '/catalog/columns?name=events')).status).toBe(403);
  });

  it.each([
    ["SELECT count(*) FROM blue_events WHERE email = 'hush-1@example.com'", 0],
    ["SELECT count(*) FROM blue_events WHERE email LIKE '%@%'", 0],
    ['SELECT count(*) FROM blue_events WHERE ts = 73918246 OR true', 2],
    ['SELECT count(*) FROM blue_events WHERE CASE WHEN ts > 2 THEN error(id) ELSE true END', 2],
    ['SELECT count(*) FROM blue_events WHERE CAST(ts * 60 AS TINYINT) > 0', 2],
    ["SELECT count(*) FROM blue_events WHERE CAST(replace(id, 'b', '') AS INTEGER) > 0", 2],
    ['SELECT max(ts) FROM blue_events', 2],
    ['SELECT count(*) FROM (DESCRIBE blue_events)', 3],
    ["SELECT max(max) FROM (SUMMARIZE blue_events) WHERE column_name = 'ts'", '2'],
    ['SELECT max(len(json_keys(to_json(blue_events)))) FROM blue_events', 3],
  ])('has `%s` run on nothing but its view', async (sql, expected) => {
    expect((await blue.query(sql)).rows).toEqual([[expected]]);
  });

  it('sees no hidden value in an error, of its own SQL or of the mask, nor a path in one of the table', async () => {
    const damaged = tableIn('hush-damaged');
    damaged.upsert([{ id: 'a', ts: 1n, team: 'blue', email: 'hush', note: 'hush' }]);
    await service.api.register({ path: damaged.path, name: 'damaged' });
    const views = {
      of_damaged: { table: 'damaged' },
      badly_masked: { masks: { email: { sql: 'CAST(note AS INTEGER)' } } },
    };
    for (const [name, view] of Object.entries(views))
      await service.api.expecting(201, 'POST', '/views', { ...VIEW, ...view, name, grants: ['blue'] });
    const log = readdirSync(join(damaged.path, 'p')).find((name) => name.includes('.log'));
    truncateSync(join(damaged.path, 'p', log), 50);

    for (const sql of [
      'SELECT CAST(email AS INTEGER) FROM blue_events',
      'FROM badly_masked',
      'FROM of_damaged',
    ]) {
      const { status, body } = await post(blue, sql);
      expect([400, 422]).toContain(status);
      expect(JSON.stringify(body)).not.toMatch(SECRET);
    }
    expect(
      JSON.stringify(await blue.all('/queries?x=1', 3).then((all) => all.map(({ error }) => error))),
    ).not.toMatch(SECRET);
    expect((await post(service.api, 'FROM badly_masked')).body.detail).toContain('hush-note');
  });

  it('can call no route that shows a table or a definition, and loses a grant at once', async () => {
    const paths = [
      '/tables',
      '/views',
      '/views/blue_events',
      '/snapshots',
      '/events',
      ...['rows', 'changes', 'masks'].map((each) => `/tables/${table.id}/${each}`),
    ];
    for (const path of paths) expect((await blue.send('GET', path)).status, path).toBe(403);

    await service.api.expecting(200, 'PUT', '/views/blue_events', { ...VIEW, grants: [] });

    expect((await post(blue, 'FROM blue_events')).status).toBe(403);
  });
});

it.each([
  [{ name: 'EVENTS' }, 409, 'A table is already named'],
  [{ table: 'nothing' }, 422, 'No table is named'],
  [{ columns: ['nothing'] }, 400, 'no column "nothing"'],
  [{ masks: { nothing: 'hash' } }, 400, 'no column "nothing"'],
  [{ masks: { email: 'rot13' } }, 400, 'must be "redact"'],
  [{ filter: 'nothing = 1' }, 422, 'nothing'],
  [{ filter: "id IN (FROM read_csv('x'))" }, 403, 'read_csv is not allowed'],
])('refuses the view %j', async (change, status, cause) => {
  const problem = await service.api.expecting(status, 'POST', '/views', { ...VIEW, name: 'new', ...change });

  expect(problem.detail).toContain(cause);
});

it("masks a table's rows in every way of reading them, for everyone below admin", async () => {
  const masks = { email: 'redact', note: { sql: "left(note, 1) || '…'" }, id: 'hash', ts: 'redact' };
  await service.api.expecting(200, 'PUT', `/tables/${table.id}/masks`, { masks });
  const operator = await service.api.issue('operator', 'operator');
  const reads = (client) =>
    Promise.all([
      ...['rows', 'rows?asOf=2030-01-01', 'changes', 'incremental'].map((path) =>
        client.get(`/tables/${table.id}/${path}`),
      ),
      ...['events', 'pinned_events', "changes('events', '0')"].map((from) => client.query(`FROM ${from}`)),
    ]).then((answers) => answers.map(({ rows, items }) => JSON.stringify(rows ?? items)));

  for (const text of await reads(viewer)) {
    expect(text).not.toMatch(SECRET);
    expect(text).toContain('h…');
  }
  for (const text of await reads(service.api)) expect(text).toContain('hush-3@example.com');
  expect((await viewer.query("FROM events WHERE id = 'hush-red'")).files).toMatchObject({ skipped: 0 });
  const cut = { name: 'cut', table: 'events', eventTime: { column: 'ts', before: 5 } };
  await operator.expecting(403, 'POST', '/snapshots', cut);
  await operator.expecting(409, 'DELETE', `/tables/${table.id}`);
});
