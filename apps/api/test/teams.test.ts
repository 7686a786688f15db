import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { becomes } from '../../../testing/derived/settling.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { TestProvider } from '../../../testing/service/identity-provider.ts';
import { eventually } from '../../../testing/service/program.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';

const provider = await TestProvider.start('https://lake.example');
afterAll(() => provider.stop());
const service = Deployment.forThisFile()
  .observingRarely()
  .withEnv({ ...provider.env, LAKETENDER_OIDC_TEAMS_CLAIM: 'groups' });

const ROLES = ['viewer', 'operator', 'admin'];
const EXPIRY = { expiry: { olderThanDays: 30 } };
/** The team `blue`, and another, all of whose names have `hush` in them. */
let blue, hush;
const as = {};

const made = (route, body, client = service.api) => client.expecting(201, 'POST', route, body);
const put = (route, body, client = service.api) => client.expecting(200, 'PUT', route, body);
const issue = async (name, role, teams) =>
  service.api.as((await made('/tokens', { name, role, teams })).token);
const placeOf = (...names) => join(service.root, ...names);

function tableAt(...names) {
  mkdirSync(placeOf(...names), { recursive: true });
  const table = new SyntheticTable({ path: placeOf(...names) });
  table.upsert([{ id: `${names[0]}-row`, ts: 1n }]);
  return table.path;
}

/** One of everything that a team can have, by the route under which it is. */
async function furnish(team) {
  const name = `${team}_orders`;
  const table = await service.api.register({
    path: tableAt(team, 'orders'),
    name,
    owner: team,
    lock: NO_LOCK,
  });
  const sql = `SELECT id, max(ts) AS ts FROM ${name} GROUP BY id`;
  const target = { path: placeOf(team, 'stream'), key: 'id', owner: team };
  const [job, ingestion, pipeline, projection] = await Promise.all([
    service.api.submit(table, { service: 'compaction', dryRun: true }),
    made('/ingestions', { name: `${team}_stream`, source: { kind: 'sample' }, target, paused: true }),
    made('/pipelines', {
      name: `${team}_step`,
      sql,
      target: { path: placeOf(team, 'step'), key: 'id' },
      paused: true,
    }),
    made('/projections', { name: `${team}_report`, sql, path: placeOf(team, 'report'), paused: true }),
    made('/views', { name: `${team}_view`, table: name }),
    made('/snapshots', { name: `${team}_snapshot`, table: name }),
    put(`/snapshot-schedules/${team}_daily`, {
      table: name,
      every: 'day',
      eventTime: { column: 'ts', unit: 'millis' },
    }),
    put(`/tables/${table.id}/checks/${team}`, { rule: { kind: 'range', column: 'ts', min: 5 } }),
  ]);
  const keys = {
    ...{ tables: table.id, jobs: job.id, ingestions: ingestion.id },
    ...{ pipelines: pipeline.id, projections: projection.id },
    ...{ views: `${team}_view`, snapshots: `${team}_snapshot`, 'snapshot-schedules': `${team}_daily` },
  };
  return {
    team,
    table,
    keys,
    tableIds: [table, ingestion.table, pipeline.table, projection.table].map(({ id }) => id),
  };
}

beforeAll(async () => {
  for (const team of ['blue', 'hush'])
    await put(`/webhooks/${team}`, { url: `${service.api.url}/nowhere`, teams: [team] });
  [blue, hush] = await Promise.all(['blue', 'hush'].map(furnish));
  for (const role of ROLES) as[role] = await issue(`blue-${role}`, role, ['blue']);
  await eventually(async () => expect(await service.api.all('/alerts?state=open')).toHaveLength(2));
});

describe.each(ROLES)("a team's %s", (role) => {
  async function routes() {
    const { paths } = await (await fetch(`${service.api.url}/api/openapi.json`)).json();
    return Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({
        method: method.toUpperCase(),
        path,
        subject: /^\/api\/v1\/([\w-]+)\/\{/.exec(path)?.[1],
      })),
    );
  }

  /** The path's first parameter is `key`. */
  async function send({ method, path }, key, query = '') {
    const filled = path.replace(/\{\w+\}/, key).replace(/\{\w+\}/, 'blue');
    const response = await fetch(service.api.url + filled + query, {
      method,
      headers: { authorization: `Bearer ${as[role].token}` },
    });
    return { status: response.status, text: await response.text() };
  }

  it("gets the same answer for another team's things as for those that do not exist", async () => {
    const named = (await routes()).filter(({ subject }) => subject in hush.keys);
    expect(named.length).toBeGreaterThan(70);
    for (const route of named) {
      const key = hush.keys[route.subject];
      const absent = key.startsWith('hush') ? 'absent' : crypto.randomUUID();
      const [theirs, nobodys] = [await send(route, key), await send(route, absent)];
      const title = `${route.method} ${route.path}`;
      // Saving a schedule can create it, and fails here for want of a body.
      expect(title.startsWith('PUT /api/v1/snapshot-s') ? [400, 403] : [403, 404], title).toContain(
        theirs.status,
      );
      expect(theirs.text.replaceAll(key, absent), title).toBe(nobodys.text);
    }
  });

  it('finds nothing of another team in any answer', async () => {
    const foreign = new RegExp(['hush', ...Object.values(hush.keys), ...hush.tableIds].join('|'));
    let own = '';
    for (const route of (await routes()).filter(({ method }) => method === 'GET')) {
      const key = blue.keys[route.subject] ?? 'olap';
      for (const query of route.subject ? [''] : ['', `?table=${hush.table.id}`, '?owner=hush']) {
        const { status, text } = await send(route, key, query);
        expect(status, `${route.path}: ${text}`).toBeLessThan(500);
        expect(text, route.path + query).not.toMatch(foreign);
        own += text;
      }
    }
    for (const name of ['orders', 'stream', 'step', 'report', 'snapshot', 'daily'])
      expect(own).toContain(`blue_${name}`);
  });

  it('queries only its own tables', async () => {
    expect((await as[role].query('SELECT id FROM blue_orders')).rows).toEqual([['blue-row']]);
    for (const name of [
      'hush_orders',
      'HUSH_ORDERS',
      'hush_snapshot',
      'hush_view',
      "as_of('hush_orders', '2099-01-01')",
    ]) {
      const { detail } = await as[role].expecting(400, 'POST', '/query', { sql: `FROM ${name}` });
      expect(detail).not.toContain('hush-row');
    }
  });
});

it("counts only a team's tables in its totals", async () => {
  const [own, all] = [await as.viewer.get('/overview?hours=1'), await service.api.get('/overview?hours=1')];
  expect([own.tables.total, all.tables.total]).toEqual([4, 8]);
  expect(own.trend.points.at(-1)).toMatchObject({ tables: 4, bytes: own.tables.bytes });
  expect(own.jobs.byService).toContainEqual(expect.objectContaining({ service: 'savepoint', succeeded: 1 }));
  expect((await as.viewer.get('/pools')).items).toMatchObject([{ name: 'default', tables: 4 }]);
  expect((await as.viewer.get('/profiles/olap')).tables).toBe(3);
  expect(await as.viewer.expecting(200, 'POST', '/profiles/olap/preview', { settings: {} })).toMatchObject({
    tables: 3,
  });
});

it('names no stream or step in the metrics without a token', async () => {
  const metrics = await (await fetch(`${service.api.url}/metrics`)).text();
  expect(metrics).toContain('laketender_tables 8');
  expect(metrics).not.toMatch(/blue|hush/);
});

it("routes a team's alerts to its own webhook", async () => {
  const summariesOf = async (team) =>
    (await service.api.all(`/webhooks/${team}/deliveries`)).map(({ summary }) => summary);
  expect(await summariesOf('blue')).toEqual([expect.stringContaining('blue')]);
  expect(await summariesOf('hush')).toEqual([expect.stringContaining('hush')]);
  expect(await service.api.all('/alerts?owner=hush')).toMatchObject([
    { owner: 'hush', table: { id: hush.table.id } },
  ]);
});

it("keeps a team's changes away from the tables and folders of another", async () => {
  const claimed = tableAt('claimed', 'later');
  const rules = [{ match: '**', owner: 'hush', exclude: true }];
  await put('/discoveries/claimed', { root: placeOf('claimed'), rules });
  const inside = join(hush.table.path, 'part');
  const [own, free] = [`/tables/${blue.table.id}`, placeOf('blue', 'new')];
  const step = (sql, path) => ({ name: 'new', sql, target: { path, key: 'id' } });
  const daily = { every: 'day', eventTime: { column: 'ts', unit: 'millis' } };
  const refusals = [
    ...[hush.table.path, inside, service.root, claimed].map((path) => [403, 'POST', '/tables', { path }]),
    [403, 'POST', '/tables', { path: free, owner: 'hush' }],
    [403, 'PATCH', own, { owner: 'hush' }],
    [403, 'PATCH', own, { owner: null }],
    [403, 'PATCH', own, { lock: { provider: 'filesystem', path: inside } }],
    [403, 'PATCH', '/tables', { tables: {}, change: { owner: 'hush' } }],
    [
      403,
      'POST',
      '/ingestions',
      { name: 'new', source: { kind: 'sample' }, target: { path: hush.table.path } },
    ],
    [403, 'POST', '/pipelines', step('SELECT id FROM blue_orders', inside)],
    [400, 'POST', '/pipelines', step('SELECT id FROM hush_orders', free)],
    [400, 'PUT', `${own}/checks/peek`, { rule: { kind: 'sql', sql: 'FROM hush_orders' } }],
    [422, 'POST', '/snapshots', { name: 'new', table: 'hush_orders' }],
    [422, 'POST', '/views', { name: 'new', table: 'hush_orders' }],
    [422, 'PUT', '/views/blue_view', { table: 'hush_orders' }],
    [422, 'PUT', '/snapshot-schedules/new', { ...daily, table: 'hush_orders' }],
    [409, 'PUT', '/snapshot-schedules/hush_daily', { ...daily, table: 'blue_orders' }],
    [403, 'POST', '/snapshots/blue_snapshot/exports', { path: inside, format: 'parquet' }],
    [403, 'PUT', '/profiles/olap', { settings: {} }],
    [403, 'POST', '/tokens', { name: 'wider', role: 'admin' }],
  ];
  for (const [status, ...request] of refusals) {
    const { status: given, body } = await as.admin.send(...request);
    expect(given, JSON.stringify([request, body])).toBe(status);
    expect(body.detail).not.toContain(hush.table.id);
  }

  const bulk = { tables: [blue.table.id, hush.table.id], change: { addTags: ['seen'] } };
  expect(await as.operator.expecting(200, 'PATCH', '/tables', bulk)).toEqual({ matched: 1, changed: 1 });
  const hint = { basePath: hush.table.path };
  expect(await as.operator.expecting(200, 'POST', '/hints', hint)).toEqual({ registered: false });
  expect(await as.operator.register({ path: tableAt('blue', 'more') })).toMatchObject({ owner: 'blue' });
  const both = await issue('both', 'operator', ['blue', 'green']);
  await both.expecting(422, 'POST', '/tables', { path: tableAt('blue', 'unowned') });
});

it("stops a team's step when its source goes to another team, until someone who may read both saves it", async () => {
  const path = tableAt('blue', 'lent');
  const source = await as.operator.register({ path, name: 'lent', lock: NO_LOCK });
  const [sql, route] = ['SELECT id FROM lent', '/pipelines/borrowed'];
  const target = { path: placeOf('blue', 'borrowed'), key: 'id' };
  await made('/pipelines', { name: 'borrowed', sql, target, paused: true }, as.operator);
  await service.api.expecting(200, 'PATCH', `/tables/${source.id}`, { owner: 'green' });

  await service.api.expecting(200, 'PATCH', route, { paused: false });
  await becomes(service.api, route, {
    reason: expect.stringContaining('Its source lent has left the teams'),
  });
  expect((await as.operator.query('FROM borrowed')).rows).toEqual([]);
  await service.api.expecting(200, 'PATCH', route, { sql });
  await becomes(service.api, route, { state: 'current' });
});

it("shows a team nothing of a check or a step that also reads another team's table", async () => {
  const { id } = await as.operator.register({
    path: tableAt('blue', 'joined'),
    name: 'joined',
    lock: NO_LOCK,
  });
  const [route, sql] = [`/tables/${id}`, 'SELECT id FROM hush_orders ANTI JOIN joined USING (id)'];
  await put(`${route}/checks/across`, { rule: { kind: 'sql', sql }, afterCommits: false });
  expect(await made(`${route}/checks/across/runs`, {})).toMatchObject({ value: 1 });
  expect(await as.admin.all(`${route}/checks`)).toMatchObject([
    { rule: { sql: '…' }, lastRun: { value: null, summary: 'It failed.', detail: null } },
  ]);

  await made('/pipelines', {
    name: 'across',
    sql,
    target: { path: placeOf('across'), key: 'id' },
    paused: true,
  });
  const [{ name }] = await service.api.all(`${route}/consumers`);
  expect(await as.admin.all(`${route}/consumers`)).toEqual([]);
  for (const method of ['GET', 'DELETE'])
    await as.admin.expecting(404, method, `${route}/consumers/${encodeURIComponent(name)}`);
});

it('confines a person to the teams of a claim', async () => {
  const nobody = service.api.as(undefined);
  const { url, verifier } = await nobody.get('/sign-in/oidc');
  const { token } = await made(
    '/sessions',
    { verifier, authorizationResponse: await provider.authorize(url, 'omar') },
    nobody,
  );
  const omar = service.api.as(token);
  expect(await omar.get('/me')).toMatchObject({ role: 'operator', teams: ['data-engineers'] });
  expect(await omar.all('/tables')).toEqual([]);
});

it('lets a grant cross teams, and ends it with its token', async () => {
  await put('/views/hush_view', { table: 'hush_orders', columns: ['ts'], grants: ['partner'] });
  const { id, token } = await made('/tokens', { name: 'partner', role: 'reader', teams: ['blue'] });
  expect((await service.api.as(token).query('SELECT count(*) FROM hush_view')).rows).toEqual([[1]]);

  await service.api.expecting(204, 'DELETE', `/tokens/${id}`);
  const successor = await issue('partner', 'reader');
  await successor.expecting(403, 'POST', '/query', { sql: 'FROM hush_view' });
  expect((await service.api.get('/views/hush_view')).grants).toEqual([]);
});

it('lets only an admin set or tighten an expiry, however it arrives', async () => {
  const operator = await issue('fleet-operator', 'operator');
  const route = `/tables/${(await service.api.register({ path: tableAt('spare'), overrides: EXPIRY })).id}`;
  await put('/profiles/expiring', { settings: EXPIRY });
  await operator.expecting(200, 'PATCH', route, { overrides: { expiry: { olderThanDays: 60 } } });
  await operator.expecting(403, 'PATCH', route, {
    overrides: { expiry: { olderThanDays: 60, by: 'partition-date' } },
  });
  await operator.expecting(200, 'PATCH', route, {
    profile: 'expiring',
    overrides: { expiry: { olderThanDays: null } },
  });
  const root = placeOf('blue');
  const window = { from: '01:00', to: '02:00' };
  const target = { path: placeOf('new'), key: 'id', overrides: EXPIRY };
  for (const request of [
    ['PATCH', route, { overrides: {} }],
    ['PATCH', route, { overrides: EXPIRY }],
    ['POST', `${route}/revert`, { version: 1 }],
    ['PATCH', `/tables/${blue.table.id}`, { switches: [{ profile: 'expiring', window }] }],
    ['PATCH', '/tables', { tables: [blue.table.id], change: { profile: 'expiring' } }],
    ['POST', '/tables', { path: tableAt('spare2'), profile: 'expiring' }],
    ['PUT', '/profiles/olap', { settings: EXPIRY }],
    ['PUT', '/profiles/expiring', { settings: { expiry: { olderThanDays: 29 } } }],
    ['PUT', '/discoveries/new', { root, rules: [{ match: '**', overrides: EXPIRY }] }],
    ['PUT', '/discoveries/new', { root, rules: [{ match: '**', profile: 'expiring' }] }],
    ['POST', '/ingestions', { name: 'new', source: { kind: 'sample' }, target }],
    ['POST', '/pipelines', { name: 'new', sql: 'SELECT id FROM blue_orders', target }],
  ])
    expect((await operator.expecting(403, ...request)).detail).toMatch(/expiry.*role admin/);

  await put('/profiles/expiring', { settings: {} }, operator);
  await operator.expecting(403, 'POST', '/profiles/expiring/revert', { version: 1 });
});

it("keeps one caller's streams of events from taking those of the others", async () => {
  const left = new AbortController();
  onTestFinished(() => left.abort());
  const follow = ({ token }) => {
    const headers = { authorization: `Bearer ${token}`, accept: 'text/event-stream' };
    return fetch(`${service.api.url}/api/v1/events`, { headers, signal: left.signal });
  };
  const streams = await Promise.all(Array.from({ length: 60 }, () => follow(as.viewer)));
  expect((await follow(service.api)).status).toBe(200);
  expect(streams.map(({ status }) => status).sort()).toEqual([
    ...Array(50).fill(200),
    ...Array(10).fill(429),
  ]);
});
