import { readdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeFile } from '@laketender/engine/write/write-file';
import pg from 'pg';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { AlteredTable } from '../../../testing/schema-on-read.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_CHECKUP_MINUTES: '600' });

/** Every masked value has this in it. The digits do not repeat, since those of a rate such as 27.7777 do. */
const CANARY = /hush|73918246\d\d/;
const MASKS = { region: 'redact', email: 'hash', salary: 'redact' };
const IDS = Array.from({ length: 24 }, (_, id) => id);
const salaryOf = (id) => 7_391_824_600 + ((id * 7) % 24);
const rowsOf = (ids) =>
  ids.map((id) => ({ id, region: `hush-${id % 2}`, email: `hush${id}@example.com`, salary: salaryOf(id) }));
let staff, viewer, operator;

const made = (route, body) => service.api.expecting(201, 'POST', route, body);
const placeOf = (name) => join(service.root, name);
const mask = (table, body) => service.api.expecting(200, 'PUT', `/tables/${table.id}/masks`, body);
const reaches = (name, state) =>
  eventually(async () => expect(await service.api.get(`/pipelines/${name}`)).toMatchObject({ state }));

function write(path, rows, options) {
  const file = placeOf('rows.jsonl');
  writeFileSync(file, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return writeFile(path, file, { lock: NO_LOCK, timezone: 'UTC', key: ['id'], ...options });
}

beforeAll(async () => {
  for (const ids of [IDS, IDS.slice(0, 6)])
    await write(placeOf('staff'), rowsOf(ids), { partitionBy: ['region'] });
  staff = await service.api.register({ path: placeOf('staff'), name: 'staff', lock: NO_LOCK });
  await mask(staff, { masks: MASKS });
  [viewer, operator] = await Promise.all(['viewer', 'operator'].map((role) => service.api.issue(role, role)));
});

it('gives rows in an order that no masked column decides, and without their files', async () => {
  const idsFor = async (client, sql) => (await client.query(sql)).rows.flat();
  const before = await idsFor(viewer, 'SELECT id FROM staff');
  for (const request of [{ service: 'compaction' }, { service: 'clustering', sortBy: ['salary'] }])
    expect(await operator.run(staff, request)).toMatchObject({ state: 'succeeded' });

  const stored = await idsFor(service.api, "SELECT salary FROM staff WHERE region = 'hush-0'");
  expect(stored).toEqual(stored.toSorted());
  expect(before.toSorted((a, b) => a - b)).toEqual(IDS);
  expect(await idsFor(viewer, 'SELECT id FROM staff')).toEqual(before);
  expect(await idsFor(viewer, 'SELECT id FROM staff LIMIT 12')).toEqual(before.slice(0, 12));
  const places = 'SELECT DISTINCT _hoodie_file_name, _hoodie_commit_seqno, _hoodie_partition_path FROM staff';
  expect((await viewer.query(places)).rows).toEqual([[null, null, null]]);
  await operator.expecting(403, 'POST', `/tables/${staff.id}/jobs`, {
    service: 'compaction',
    partitions: ['a'],
  });
});

it('gives under a limit the same rows, whichever file a masked sort column has put them in', async () => {
  await write(placeOf('sorted'), rowsOf(IDS), { partitionBy: ['id'] });
  const table = await service.api.register({ path: placeOf('sorted'), name: 'sorted', lock: NO_LOCK });
  await mask(table, { masks: { salary: 'redact' } });
  const { rows } = await viewer.query('SELECT id FROM sorted');
  expect((await viewer.query('SELECT id FROM sorted LIMIT 5')).rows).toEqual(rows.slice(0, 5));
});

it("keeps a step's table for admins after the step is edited and deleted, until one opens it", async () => {
  const target = { path: placeOf('copy'), key: 'id', partitionBy: 'region' };
  const sql = 'SELECT id, region, make_timestamp(salary) AS paid FROM staff';
  const { table } = await made('/pipelines', { name: 'copy', sql, target });
  await reaches('copy', 'current');
  const cut = { name: 'cut', table: 'copy', eventTime: { column: 'paid', before: '2020-01-01T00:00:00Z' } };
  await operator.expecting(403, 'POST', '/snapshots', cut);
  await viewer.expecting(403, 'GET', `/tables/${table.id}/partitions`);

  const harmless = "SELECT id, 'all' AS region, make_timestamp(id) AS paid FROM staff";
  await service.api.expecting(200, 'PATCH', '/pipelines/copy', { sql: harmless, paused: true });
  await viewer.expecting(403, 'POST', '/query', { sql: 'FROM copy' });
  await service.api.expecting(204, 'DELETE', '/pipelines/copy');
  await eventually(() => operator.expecting(204, 'DELETE', `/tables/${table.id}`));
  const again = await operator.register({ path: target.path, name: 'copy' });
  await viewer.expecting(403, 'POST', '/query', { sql: 'FROM copy' });
  expect((await viewer.get(`/tables/${again.id}/masks`)).adminsOnly).toContain('of staff');

  await mask(again, { masks: { region: 'redact', paid: 'redact' }, liftsMasks: true });
  expect((await viewer.query('SELECT count(*), count(region) FROM copy')).rows).toEqual([[24, 0]]);
});

it("follows a mask to a deleted step's table, though the source was registered anew before it", async () => {
  await write(placeOf('again'), rowsOf([1]));
  const source = { path: placeOf('again'), name: 'again', lock: NO_LOCK };
  const { id } = await service.api.register(source);
  const target = { path: placeOf('again_copy'), key: 'id' };
  await made('/pipelines', { name: 'again_copy', sql: 'SELECT id, email FROM again', target, paused: true });
  await operator.expecting(204, 'DELETE', '/pipelines/again_copy');
  await eventually(() => operator.expecting(204, 'DELETE', `/tables/${id}`));
  await mask(await operator.register(source), { masks: { email: 'redact' } });
  await viewer.expecting(403, 'POST', '/query', { sql: 'FROM again_copy' });
});

it("tells only the verdict of an admin's check that reads a table with masks", async () => {
  await write(placeOf('plain'), [{ id: 1 }]);
  const plain = await service.api.register({ path: placeOf('plain'), name: 'plain', lock: NO_LOCK });
  const verdict = { value: null, summary: 'It failed.', detail: null };
  for (const [table, rule, value, told] of [
    [staff, { kind: 'range', column: 'salary', max: salaryOf(0) }, 23, verdict],
    [staff, { kind: 'acceptedValues', column: 'region', values: ['hush-0'] }, 12, verdict],
    [plain, { kind: 'sql', sql: "FROM staff WHERE region = 'hush-0'" }, 12, verdict],
    [plain, { kind: 'sql', sql: 'FROM plain' }, 1, { value: 1, summary: '1 row found by the query.' }],
  ]) {
    const check = `/tables/${table.id}/checks/counted`;
    await service.api.expecting(200, 'PUT', check, { rule, afterCommits: false });
    expect(await service.api.expecting(201, 'POST', `${check}/runs`, {})).toMatchObject({ value });
    expect(await viewer.all(`${check}/runs`)).toMatchObject([{ state: 'failed', ...told }]);
    expect(JSON.stringify(await viewer.all(`/tables/${table.id}/checks`))).not.toMatch(CANARY);
    const { body } = await viewer.send('POST', `/tables/${table.id}/gate`, {});
    expect(body.detail).toMatch(new RegExp(`counted: ${told.summary}$`));
    await service.api.expecting(204, 'DELETE', check);
  }
});

it("keeps a masked table's export for admins, whoever registers it", async () => {
  await made('/snapshots', { name: 'pinned', table: 'staff' });
  const route = '/snapshots/pinned/exports';
  await service.api.expecting(202, 'POST', route, { path: placeOf('exported'), format: 'hudi' });
  await eventually(async () => expect(await service.api.all(route)).toMatchObject([{ state: 'succeeded' }]));
  await operator.register({ path: placeOf('exported'), name: 'exported' });
  await operator.expecting(403, 'POST', '/query', { sql: 'FROM exported' });
});

it('redacts the columns that an ingestion adds to a table with masks, and closes the steps that take them', async () => {
  const path = placeOf('orders');
  await write(path, [{ id: 'first', comment: 'hush' }]);
  await mask(await service.api.register({ path, name: 'orders', lock: NO_LOCK }), {
    masks: { comment: 'hash' },
  });
  for (const [name, sql] of [
    ['all_but', 'SELECT * EXCLUDE (comment) FROM orders'],
    ['named', 'SELECT id, length(comment) AS size FROM orders'],
  ])
    await made('/pipelines', {
      name,
      sql,
      target: { path: placeOf(name), key: 'id' },
      liftsMasks: true,
      paused: true,
    });
  await viewer.query('FROM all_but');
  const { id } = await made('/ingestions', {
    name: 'orders',
    source: { kind: 'sample', records: 5 },
    target: { path },
  });
  const counts = 'SELECT count(*), count(note) FROM orders';
  await eventually(async () => expect((await service.api.query(counts)).rows).toEqual([[6, 5]]));
  expect((await viewer.query(counts)).rows).toEqual([[6, 0]]);
  await viewer.expecting(403, 'POST', '/query', { sql: 'FROM all_but' });
  await viewer.query('FROM named');
  await service.api.expecting(200, 'PATCH', `/ingestions/${id}`, { paused: true });
});

describe('a masked column that Hudi renames', () => {
  const step = (name, sql) => ({ name, sql, target: { path: placeOf(name), key: 'id' } });
  const isClosed = (name) => viewer.expecting(403, 'POST', '/query', { sql: `FROM ${name}` });

  async function people(name, masks, properties) {
    const writer = new AlteredTable({ email: 7, city: 8 }, 'p', { path: placeOf(name), properties });
    writer.put({ id: 'a', email: 'hush', city: 'Oslo' });
    const table = await service.api.register({ path: writer.path, name, lock: NO_LOCK });
    await mask(table, { masks });
    return { writer, table };
  }

  it('is refused under its new name to the steps, projections, checks and cuts of an operator', async () => {
    const { writer, table } = await people('renamed', { email: 'hash' });
    const refuses = async (column, method, route, body) => {
      // Each route meets a rename that no other has seen.
      writer.alter({ [column]: 7, city: 8 }).put();
      const { detail } = await operator.expecting(403, method, route, body);
      expect(detail).toMatch(new RegExp(`column ${column} .*masked`));
    };
    await refuses('a1', 'POST', '/pipelines', step('taken', 'SELECT id, a1 FROM renamed'));
    await refuses('a2', 'POST', '/projections', { name: 'taken', sql: 'SELECT max(a2) FROM renamed' });
    await refuses('a3', 'PUT', `/tables/${table.id}/checks/judged`, {
      rule: { kind: 'acceptedValues', column: 'a3', values: ['x'] },
    });
    await refuses('a4', 'POST', '/snapshots', {
      name: 'taken',
      table: 'renamed',
      eventTime: { column: 'a4', before: '2020-01-01T00:00:00Z' },
    });
    await refuses('a5', 'PUT', '/snapshot-schedules/taken', {
      table: 'renamed',
      every: 'hour',
      keepHours: 24,
      eventTime: { column: 'a5' },
    });
  });

  /** No table is observed and no query is started until the returned function is called. */
  function freezeWorker() {
    const thaw = () => void process.kill(service.worker.pid, 'SIGCONT');
    process.kill(service.worker.pid, 'SIGSTOP');
    onTestFinished(thaw);
    return thaw;
  }

  async function untilPlanIsQueued() {
    const database = new pg.Client(service.servers.env.DATABASE_URL);
    await database.connect();
    const queued = `SELECT FROM queries WHERE state = 'queued' AND "order"->>'kind' = 'snapshot'`;
    await eventually(async () => expect((await database.query(queued)).rowCount).toBe(1)).finally(() =>
      database.end(),
    );
  }

  const cut = { name: 'raced', eventTime: { column: 'city', before: '2020-01-01T00:00:00Z' } };
  const schedule = { every: 'hour', keepHours: 24, eventTime: { column: 'city' } };
  it.runIf(process.env.TEST_ON_SERVERS).each([
    ['raced_cut', '2019-01-01T00:00:00Z', 'POST', '/snapshots', cut],
    ['raced_failure', 'hush', 'POST', '/snapshots', cut],
    ['raced_schedule', 'hush', 'PUT', '/snapshot-schedules/raced', schedule],
  ])(
    "is refused to an operator's cut if it takes the column's name while the plan waits: %s",
    async (name, email, method, route, body) => {
      const { writer } = await people(name, { email: 'redact' });
      const thaw = freezeWorker();
      const answer = operator.send(method, route, { ...body, table: name });
      await untilPlanIsQueued();
      writer.put({ id: 'a', email });
      writer.alter({ city: 7 }).put();
      thaw();

      expect(await answer).toMatchObject({
        status: 403,
        body: { detail: expect.stringContaining('The column city is masked') },
      });
    },
  );

  describe("and that takes a partition field's name", () => {
    async function takenOver(name) {
      const { writer, table } = await people(
        name,
        { email: 'redact' },
        { 'hoodie.table.partition.fields': 'city' },
      );
      await viewer.get(`/tables/${table.id}/partitions`);
      return { table, rename: () => writer.alter({ city: 7 }).put() };
    }

    it.runIf(process.env.TEST_ON_SERVERS)('closes its listings and jobs before any observation', async () => {
      const [listed, served] = [await takenOver('listed'), await takenOver('served')];
      freezeWorker();
      listed.rename();
      served.rename();

      await viewer.expecting(403, 'GET', `/tables/${listed.table.id}/partitions`);
      const request = { service: 'compaction', partitions: ['p'] };
      await operator.expecting(403, 'POST', `/tables/${served.table.id}/jobs`, request);
    });

    it("closes before an admin's job has anything to show", async () => {
      const { table, rename } = await takenOver('planned');
      const reasons = async () =>
        (await viewer.all(`/tables/${table.id}/decisions`)).map(({ reason }) => reason);
      await eventually(async () => expect(await reasons()).not.toEqual([]));
      rename();

      await service.api.run(table, { service: 'compaction', dryRun: true });

      expect(new Set(await reasons())).toEqual(new Set(['The table has masks, so only an admin is told.']));
    });

    it('withholds the words of its decisions from the next observation on', async () => {
      const { table, rename } = await takenOver('observed');
      const reasons = async () =>
        new Set((await viewer.all(`/tables/${table.id}/decisions`)).map(({ reason }) => reason));
      await eventually(async () => expect((await reasons()).size).toBeGreaterThan(0));
      const withheld = new Set(['The table has masks, so only an admin is told.']);
      expect(await reasons()).not.toEqual(withheld);

      rename();

      await eventually(async () => expect(await reasons()).toEqual(withheld), 60_000);
    });
  });

  it("is kept from viewers in an admin's step and check, and in a preview", async () => {
    const { writer, table } = await people('contacts', { email: 'hash' });
    writer.alter({ contact: 7, city: 8 }).put();
    const rule = { kind: 'acceptedValues', column: 'contact', values: ['hush'] };
    await service.api.expecting(200, 'PUT', `/tables/${table.id}/checks/known`, {
      rule,
      afterCommits: false,
    });
    await made('/pipelines', { ...step('of_contact', 'SELECT id, contact FROM contacts'), paused: true });
    await made('/pipelines', { ...step('of_city', 'SELECT id, city FROM contacts'), paused: true });

    await isClosed('of_contact');
    await viewer.query('FROM of_city');
    for (const route of ['checks', 'rows'])
      expect(JSON.stringify(await viewer.get(`/tables/${table.id}/${route}`))).not.toMatch(CANARY);
  });

  it('closes the steps whose refresh finds it under a name that they read, even if masks were lifted', async () => {
    const { writer } = await people('swapped', { email: 'redact' });
    const sql = 'SELECT id, city FROM swapped';
    await made('/pipelines', step('cities', sql));
    await made('/pipelines', { ...step('lifted', sql), liftsMasks: true, paused: true });
    await reaches('cities', 'current');
    expect((await viewer.query('SELECT city FROM cities')).rows).toEqual([['Oslo']]);

    writer.alter({ city: 7 }).put();
    await service.api.expecting(202, 'POST', '/pipelines/cities/refresh', {});
    await eventually(async () =>
      expect((await service.api.query('SELECT city FROM cities')).rows).toEqual([['hush']]),
    );

    await isClosed('cities');
    await isClosed('lifted');
  });

  it('stays hidden in an earlier step and in partition paths once only its new name is masked', async () => {
    const { writer, table } = await people('moved', {}, { 'hoodie.table.partition.fields': 'email' });
    await made('/pipelines', { ...step('of_email', 'SELECT id, email FROM moved'), paused: true });
    writer.alter({ contact: 7, city: 8 }).put();
    await mask(table, { masks: { contact: 'hash' } });

    await isClosed('of_email');
    await viewer.expecting(403, 'GET', `/tables/${table.id}/partitions`);
    expect((await viewer.query('SELECT _hoodie_partition_path FROM moved')).rows).toEqual([[null]]);
  });
});

it('lets no masked value into an answer below admin, an event or the log, whatever fails', async () => {
  const { api } = service;
  const sql = 'SELECT id, email::INTEGER AS number FROM staff';
  await made('/pipelines', {
    name: 'failing',
    sql,
    target: { path: placeOf('failing'), key: 'id' },
    liftsMasks: true,
  });
  await api.run(staff, { service: 'expiry', olderThanDays: 1e-9, dryRun: true });
  await api.run(staff, { service: 'cleaning', keepVersions: 1, dryRun: true });
  const refused = await api.run(staff, { service: 'compaction', partitions: ['nowhere'] });
  await reaches('failing', 'failing');
  const folder = join(staff.path, 'hush-1');
  for (const name of readdirSync(folder)) if (name.endsWith('.parquet')) truncateSync(join(folder, name), 10);
  await api.expecting(202, 'POST', `/tables/${staff.id}/examination`);
  await eventually(async () => expect(JSON.stringify(await api.all('/alerts'))).toMatch(CANARY));
  expect(JSON.stringify(await api.get('/pipelines/failing'))).toMatch(CANARY);
  expect(JSON.stringify(await api.logOf(refused))).toMatch(CANARY);

  const { paths } = await (await fetch(`${api.url}/api/openapi.json`)).json();
  const keys = {
    tables: [staff.id],
    jobs: (await api.all(`/jobs?table=${staff.id}`)).map(({ id }) => id),
    ingestions: (await api.all('/ingestions')).map(({ id }) => id),
    pipelines: ['failing'],
    snapshots: ['pinned'],
  };
  const { lastInstant } = (await api.get(`/tables/${staff.id}`)).observation;
  for (const [path, methods] of Object.entries(paths)) {
    const subject = /^\/api\/v1\/([\w-]+)\/\{/.exec(path)?.[1];
    const client = methods.get?.['x-role'] === 'operator' ? operator : viewer;
    for (const key of methods.get ? (keys[subject] ?? ['olap']) : []) {
      const filled = path.replace(/\{\w+\}/, key).replace(/\{\w+\}/, lastInstant);
      const headers = { authorization: `Bearer ${client.token}` };
      const response = await fetch(`${api.url}${filled}?limit=1000`, { headers });
      expect(await response.text(), filled).not.toMatch(CANARY);
    }
  }
  expect(JSON.stringify(await api.all('/events'))).not.toMatch(CANARY);
  expect(service.programs.map(({ output }) => output.replace(/Sign in: .*/, '')).join('')).not.toMatch(
    CANARY,
  );
});
