import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { becomes, refreshed } from '../../../testing/derived/settling.ts';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { write } from '../../../testing/writing.ts';

const service = Deployment.forThisFile();
const SALES = [
  { id: 1, shop: 'a', amount: 10, email: 'x@example.com' },
  { id: 2, shop: 'a', amount: 20, email: 'y@example.com' },
  { id: 3, shop: 'b', amount: 5, email: 'z@example.com' },
];

async function source(name) {
  const path = join(service.root, name);
  await write(path, SALES);
  return service.api.register({ name, path, lock: NO_LOCK });
}

const stepOf = (name, sql, key = 'id', rest = {}) => ({
  name,
  sql,
  target: { path: join(service.root, name), key },
  ...rest,
});
const create = (...step) => service.api.expecting(201, 'POST', '/pipelines', stepOf(...step));
const refusal = async (status, method, route, body, api = service.api) =>
  (await api.expecting(status, method, route, body)).detail;
const holds = (sql, rows) =>
  eventually(async () => expect((await service.api.query(sql)).rows).toEqual(rows));

it('runs a chain on upstream commits, and edits, pauses and deletes its steps', async () => {
  const { api } = service;
  const bronze = await source('bronze');
  const silver = await create('silver', 'SELECT id, shop, amount FROM bronze WHERE amount > 6');
  const gold = await create('gold', 'SELECT shop, sum(amount) AS total FROM silver GROUP BY shop', 'shop');
  expect(gold).toMatchObject({
    mode: 'incremental',
    nondeterministic: [],
    sources: [{ id: silver.table.id }],
  });
  const totals = 'SELECT shop, total FROM gold ORDER BY shop';
  await holds(totals, [['a', 30]]);
  // It has waited for silver, and so was built only once.
  expect(
    await eventually(() =>
      becomes(api, '/pipelines/gold', { state: 'current' }).then(() => api.all('/pipelines/gold/refreshes')),
    ),
  ).toMatchObject([{ mode: 'full', upserted: 1 }]);

  const { instant } = await write(bronze.path, [
    { id: 1, shop: 'b', amount: 11 },
    { id: 2, shop: 'a', amount: 1 },
  ]);
  await holds(totals, [['b', 11]]);
  await becomes(api, `/pipelines/${silver.id}`, {
    lagSeconds: 0,
    sources: [{ instant }],
    lastRefresh: { mode: 'incremental', upserted: 1, deleted: 1 },
  });
  expect(await api.all(`/tables/${bronze.id}/consumers`)).toMatchObject([
    { name: `pipeline ${silver.id}`, instant, derived: { kind: 'pipeline', id: silver.id, name: 'silver' } },
  ]);
  const lineageOf = async ({ id }) => (await api.all(`/lineage?table=${id}`)).map(({ name }) => name);
  expect([await lineageOf(bronze), await lineageOf(silver.table)]).toEqual([[], ['bronze', 'silver']]);
  expect(await api.all('/lineage')).toMatchObject([
    { kind: 'table', name: 'bronze', upstream: [] },
    { kind: 'pipeline', name: 'silver', upstream: [bronze.id] },
    { kind: 'pipeline', name: 'gold', upstream: [silver.id] },
  ]);

  expect(await refusal(409, 'PATCH', '/pipelines/silver', { sql: 'SELECT total AS id FROM gold' })).toContain(
    'cycle',
  );
  expect(
    await refusal(409, 'POST', '/pipelines', {
      ...stepOf('loop', 'FROM gold', 'shop'),
      target: { path: bronze.path, key: 'shop' },
    }),
  ).toContain('cycle');
  expect(
    await refusal(422, 'PATCH', '/pipelines/silver', { sql: 'SELECT id, shop, email AS amount FROM bronze' }),
  ).toContain('amount as BIGINT');
  expect(await refusal(409, 'DELETE', `/tables/${bronze.id}`)).toContain('silver is derived from bronze');

  await api.expecting(200, 'PATCH', '/pipelines/gold', { paused: true });
  await api.expecting(200, 'PATCH', '/pipelines/silver', {
    sql: 'SELECT id, shop, amount, amount * 2 AS twice FROM bronze',
  });
  await holds('SELECT sum(twice) FROM silver', [[34]]);
  await eventually(async () => expect((await api.get('/pipelines/gold')).lagSeconds).toBeGreaterThan(0));
  await holds(totals, [['b', 11]]);
  await api.expecting(200, 'PATCH', '/pipelines/gold', { paused: false });
  await holds(totals, [
    ['a', 1],
    ['b', 16],
  ]);

  await api.expecting(204, 'DELETE', '/pipelines/silver');
  expect(await api.all(`/tables/${bronze.id}/consumers`)).toEqual([]);
  await holds('SELECT count(*) FROM silver', [[3]]);
});

it('refuses an edit that would break what reads the step, and names each', async () => {
  const { api } = service;
  await source('raw');
  const paused = { paused: true };
  const middle = await create('middle', 'SELECT id, shop, amount, email FROM raw', 'id', paused);
  await create('totals', 'SELECT shop, sum(amount) AS total FROM middle GROUP BY 1', 'shop', paused);
  await create('starred', 'SELECT * EXCLUDE (email) FROM middle', 'id', paused);
  await create('joined', 'SELECT shop, total FROM starred JOIN totals USING (shop)', 'shop', paused);
  await api.expecting(200, 'PUT', `/tables/${middle.table.id}/checks/positive`, {
    rule: { kind: 'range', column: 'amount', min: 0 },
    afterCommits: false,
  });
  const edit = (columns) => refusal(409, 'PATCH', '/pipelines/middle', { sql: `SELECT ${columns} FROM raw` });
  expect(await edit('id, shop, amount AS price, email')).toContain(
    'The step starred would lose amount. The step totals reads amount. The check positive reads amount.',
  );
  expect(await edit('*, 1 AS total')).toMatch(/The step joined would fail: .*Ambiguous.*total/);
  expect((await api.get('/pipelines/middle')).sql).toBe(middle.sql);
  await api.expecting(200, 'PATCH', '/pipelines/middle', { sql: 'SELECT *, amount AS price FROM raw' });

  await api.expecting(200, 'PATCH', '/pipelines/joined', { sql: 'SELECT shop, total AS sales FROM totals' });
  expect(
    await refusal(409, 'POST', '/pipelines', stepOf('late', 'SELECT shop, total FROM joined', 'shop')),
  ).toContain('The step joined no longer gives total');
});

it('says what is not incremental or deterministic, and refuses what it cannot keep', async () => {
  const plain = await source('plain');
  expect(
    await create('stamped', 'SELECT id, now() AS at, random() AS luck FROM plain', 'id', { paused: true }),
  ).toMatchObject({
    mode: 'full',
    modeReason: expect.stringContaining('not deterministic'),
    nondeterministic: ['now()', 'random()'],
  });
  for (const [status, step, cause] of [
    [400, stepOf('bad', 'SELEC'), 'does not parse'],
    [400, stepOf('bad', 'SELECT id, amont FROM plain'), 'Its tables have id, shop, amount, email.'],
    [400, stepOf('bad', 'FROM plain', 'nothing'), 'no column nothing'],
    [400, stepOf('bad', 'SELECT id, id FROM plain'), 'Two columns'],
    [400, stepOf('bad', "FROM as_of('plain', '0')"), 'history of plain'],
    [403, stepOf('bad', "FROM read_csv('rows.csv')"), 'not allowed'],
    [409, stepOf('Plain', 'FROM plain'), 'already named'],
    [
      409,
      { ...stepOf('bad', 'FROM plain'), target: { path: join(plain.path, 'inner'), key: 'id' } },
      'inside the table plain',
    ],
  ])
    expect(await refusal(status, 'POST', '/pipelines', step)).toContain(cause);
  expect(existsSync(join(service.root, 'bad'))).toBe(false);
  expect(
    await refusal(400, 'POST', '/projections', {
      name: 'bad',
      sql: 'SELECT count(*) FROM plain WHERE random() < 0.5',
    }),
  ).toContain('random()');
});

it.runIf(IS_LONG)('lets no commit through a gate that its checks have not passed', async () => {
  const { api } = service;
  const { id, path } = await source('checked');
  await create('trusted', 'SELECT id, amount FROM checked', 'id', { gated: true });
  await becomes(api, '/pipelines/trusted', {
    state: 'gated',
    reason: expect.stringContaining('None of its sources'),
  });
  await api.expecting(200, 'PUT', `/tables/${id}/checks/positive`, {
    rule: { kind: 'range', column: 'amount', min: 0 },
    afterCommits: false,
  });
  await refreshed(api, '/pipelines/trusted');

  await write(path, [
    { id: 4, amount: -1 },
    { id: 5, amount: 100 },
  ]);
  await becomes(api, '/pipelines/trusted', {
    state: 'gated',
    reason: expect.stringContaining('positive of checked'),
  });
  await holds('SELECT sum(amount) FROM trusted', [[35]]);
  await write(path, [{ id: 4, amount: 1 }]);
  await holds('SELECT sum(amount) FROM trusted', [[136]]);
});

it('answers from a projection only while it is fresh, whole and of what the caller may see', async () => {
  const { api } = service;
  const [sales, viewer, operator, reader] = [
    await source('sales'),
    await api.issue('v', 'viewer'),
    await api.issue('o', 'operator'),
    await api.issue('r', 'reader'),
  ];
  const sql = 'SELECT shop, email, sum(amount) AS total FROM sales GROUP BY ALL';
  const { table } = await api.expecting(201, 'POST', '/projections', {
    name: 'report',
    sql,
    maxStalenessSeconds: 0,
  });
  await becomes(api, '/projections/report', { state: 'current' });
  const total = (caller = api) => caller.query('SELECT sum(amount) FROM sales');
  expect(await total(viewer)).toMatchObject({
    rows: [[35]],
    columns: ['sum(amount)'],
    answeredFrom: 'report',
  });
  expect(await api.query('SELECT max(id) FROM sales')).toMatchObject({
    answeredFrom: 'source',
    reason: 'report: It keeps no max(id) for these groups.',
  });
  await becomes(api, '/projections/report', { hits: 1, misses: 1, hitRate: 0.5 });

  await api.expecting(200, 'PATCH', '/projections/report', { paused: true });
  await write(sales.path, [{ id: 4, shop: 'c', amount: 1 }]);
  expect(await total()).toMatchObject({
    rows: [[36]],
    answeredFrom: 'source',
    projections: [{ outcome: 'stale' }],
  });
  await api.expecting(200, 'PATCH', '/projections/report', { maxStalenessSeconds: 3600 });
  expect(await total()).toMatchObject({
    rows: [[35]],
    answeredFrom: 'report',
    reason: expect.stringContaining('behind'),
  });
  await api.expecting(200, 'PATCH', '/projections/report', { paused: false, maxStalenessSeconds: 0 });
  await refreshed(api, '/projections/report');

  rmSync(join(table.path, '.hoodie/.laketender/groups'), { recursive: true });
  expect(await total()).toMatchObject({
    rows: [[36]],
    answeredFrom: 'source',
    projections: [{ outcome: 'broken' }],
  });
  await eventually(async () => expect(await total()).toMatchObject({ rows: [[36]], answeredFrom: 'report' }));

  await api.expecting(201, 'POST', '/views', {
    name: 'mine',
    table: 'sales',
    columns: ['shop', 'amount'],
    filter: "shop = 'b'",
    grants: ['r'],
  });
  expect(await reader.query('SELECT sum(amount) FROM mine')).toMatchObject({
    rows: [[5]],
    answeredFrom: 'source',
    projections: [],
  });
  await refusal(403, 'POST', '/query', { sql: 'FROM report' }, reader);
  expect(await refusal(400, 'POST', '/query', { sql: 'SELECT email FROM mine' }, reader)).toContain(
    'Its tables have shop, amount.',
  );

  await create('copied', 'SELECT email, total FROM report WHERE email IS NOT NULL', 'email');
  await api.expecting(200, 'PUT', `/tables/${sales.id}/masks`, { masks: { email: 'redact' } });
  expect(await viewer.query('SELECT email, sum(amount) FROM sales GROUP BY 1')).toMatchObject({
    rows: [[null, 36]],
    answeredFrom: 'source',
  });
  for (const name of ['report', 'copied'])
    expect(await refusal(403, 'POST', '/query', { sql: `FROM ${name}` }, viewer)).toContain('masked column');
  await refusal(403, 'GET', `/tables/${table.id}/rows`, undefined, viewer);
  expect(await refusal(403, 'POST', '/pipelines', stepOf('leak', 'FROM sales'), operator)).toContain(
    'email of sales',
  );
  await refusal(403, 'PATCH', '/pipelines/copied', { liftsMasks: true }, operator);
  await refusal(403, 'DELETE', '/pipelines/copied', undefined, operator);
  await api.expecting(200, 'PATCH', '/pipelines/copied', { liftsMasks: true });
  await eventually(async () =>
    expect((await viewer.query('SELECT count(email) FROM copied')).rows).toEqual([[3]]),
  );

  expect(await refusal(409, 'DELETE', '/projections/report')).toContain('copied is derived from report');
  await api.expecting(204, 'DELETE', '/pipelines/copied');
  await write(join(table.path, 'inner'), SALES);
  const inner = await api.register({ name: 'inner', path: join(table.path, 'inner') });
  expect(await refusal(409, 'DELETE', '/projections/report')).toContain('inner lies inside');
  await api.expecting(204, 'DELETE', `/tables/${inner.id}`);
  await api.expecting(204, 'DELETE', '/projections/report');
  expect([existsSync(table.path), await total()]).toMatchObject([
    false,
    { answeredFrom: 'source', projections: [] },
  ]);
});

it.runIf(IS_LONG)('suggests a projection for a slow query that recurs with other values', async () => {
  const { api } = service;
  await source('visits');
  const slow = (shop) =>
    `SELECT count(*), max(list_sum(range(amount * 1000000))) FROM visits v WHERE v.shop = '${shop}'`;
  for (const shop of ['a', 'b', 'a']) await api.query(slow(shop));
  const suggested = () =>
    api
      .get('/projection-suggestions?minMs=0&minRuns=2')
      .then(({ items }) => items.filter(({ sql }) => sql.includes('visits')));
  const { sql } = await eventually(
    async () => (await suggested())[0] ?? Promise.reject(new Error('None yet.')),
  );
  await api.expecting(201, 'POST', '/projections', { name: 'suggested', sql });
  await becomes(api, '/projections/suggested', { state: 'current' });
  expect(await api.query(slow('b'))).toMatchObject({
    answeredFrom: 'suggested',
    rows: [[1, 12_499_997_500_000]],
  });
  expect(await suggested()).toEqual([]);
});
