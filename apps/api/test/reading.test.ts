import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually, Program } from '../../../testing/service/program.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { boundaryAfter, spellBoundary } from '../src/snapshots/boundaries.ts';

const service = Deployment.forThisFile().withWorkFlags('--query-time-limit', '15', '--memory', '512MB');
const row = (id, ts) => ({ id, ts: ts === null ? null : BigInt(ts) });

async function newTable(name, options = {}) {
  const writer = new SyntheticTable({ path: mkdtempSync(join(service.root, 't-')), ...options });
  writer.upsert([row('a', 1), row('b', 2)]);
  const table = await service.api.register({ path: writer.path, name, lock: NO_LOCK });
  return { writer, table, path: `/tables/${table.id}` };
}

describe('a query', () => {
  it('joins real tables by name, and says what it read', async () => {
    for (const name of ['v6_mor_backlog', 'v9_mor_backlog'])
      await service.api.register({ path: service.copyOf(name), name });
    const count = (await readValues(service.copyOf('v9_mor_backlog'))).length;

    const answer = await service.api.query(
      'SELECT count(*) AS n FROM v6_mor_backlog JOIN v9_mor_backlog USING (id);',
    );

    expect(answer).toMatchObject({
      columns: ['n'],
      rows: [[count]],
      answeredFrom: 'source',
      files: { skipped: 0 },
    });
    expect(answer.files.read).toBeGreaterThan(6);
  });

  it('is held to its limits on rows, time and memory, and the next one runs', async () => {
    const ask = (sql, status, more = {}) => service.api.expecting(status, 'POST', '/query', { sql, ...more });

    // Alone, so that it meets its memory limit long before its time limit.
    const large = await ask("SELECT len(list(repeat('x', 1_000_000) || range)) FROM range(2000)", 422);
    const [slow, long] = await Promise.all([
      ask('SELECT count(*) FROM (SELECT sleep_ms(1000) AS z FROM range(1000)) WHERE z IS NULL', 422),
      ask('FROM range(100)', 200, { maxRows: 3 }),
    ]);

    expect(slow.detail).toContain('time limit of 15 s');
    expect(large.detail).toContain('more memory');
    expect(long).toMatchObject({ rows: [[0], [1], [2]], truncated: true });
    expect((await ask('SELECT 1 +', 400)).detail).toContain('does not parse');
    expect((await ask("SELECT 'a' || chr(0), 0.5::DECIMAL(3, 3), 'nan'::DOUBLE", 200)).rows).toEqual([
      ['a\0', '0.500', 'NaN'],
    ]);
  });
});

describe('a feed', () => {
  it('pages through a range that later commits do not change, and goes on from a checkpoint', async () => {
    const { writer, path } = await newTable('fed');
    writer
      .begin()
      .rows([row('a', 5)])
      .deletes(['b'])
      .commit();

    const first = await service.api.get(`${path}/changes?limit=3`);
    writer.upsert([row('c', 1)]);
    const second = await service.api.get(`${path}/changes?limit=3&cursor=${first.next}`);

    expect(
      [...first.items, ...second.items].map(({ op, before, after }) => [op, before?.ts, after?.ts]),
    ).toEqual([
      ['i', undefined, 1],
      ['i', undefined, 2],
      ['d', 2, undefined],
      ['u', 1, 5],
    ]);
    expect([first.checkpoint, second.next]).toEqual([null, null]);
    await service.api.expecting(200, 'PUT', `${path}/consumers/etl`, { instant: second.checkpoint });
    const rest = await service.api.get(`${path}/incremental?consumer=etl`);
    expect(rest.items).toMatchObject([{ id: 'c' }]);

    const waiting = service.api.get(`${path}/incremental?since=${rest.checkpoint}&follow=true`);
    await eventually(async () => expect(await service.api.all('/audit?target=fed')).toHaveLength(4));
    writer.upsert([row('d', 1)]);
    expect((await waiting).items).toMatchObject([{ id: 'd' }]);
    expect((await service.api.expecting(400, 'GET', `${path}/changes?since=soon`)).detail).toContain(
      'is not a time',
    );
  });

  it('is followed by the command, whose checkpoint holds the cleaner back', async () => {
    const { writer, table, path } = await newTable('followed');
    const flags = [
      '--follow',
      '--interval',
      '1',
      '--consumer',
      `${service.api.url}/api/v1${path}/consumers/tail`,
    ];
    const follower = Program.laketender(['read', writer.path, ...flags], {
      LAKETENDER_TOKEN: service.api.token,
    });
    onTestFinished(() => follower.dispose());
    await follower.prints(/Read up to/);
    writer.upsert([row('c', 3)]);
    const [, checkpoint] = await follower.prints(/"id":"c"[^]*Read up to (\d+)/);
    await follower.signal('SIGINT');

    expect(follower.output.match(/"id":"\w"/g).sort()).toEqual(['"id":"a"', '"id":"b"', '"id":"c"']);
    expect(await service.api.get(`${path}/consumers/tail`)).toMatchObject({ instant: checkpoint });
    writer.upsert([row('a', 4)]);
    await service.api.run(table, { service: 'compaction' });
    await service.api.run(table, { service: 'cleaning', keepVersions: 1 });
    expect((await service.api.get(`${path}/changes?consumer=tail`)).items).toMatchObject([{ op: 'u' }]);

    await service.api.expecting(204, 'DELETE', `${path}/consumers/tail`);
    await service.api.run(table, { service: 'cleaning', keepVersions: 1 });
    const problem = await service.api.expecting(422, 'GET', `${path}/changes?since=${checkpoint}`);
    expect(problem.detail).toMatch(/The oldest readable instant is \d{17}/);
  });
});

describe('a snapshot', () => {
  const savepointsOf = async (path) =>
    (await service.api.all(`${path}/savepoints`)).map(({ instant }) => instant).sort();

  it('stays the same through services, shows what it pins, exports, and frees only its own savepoints', async () => {
    const { writer, table, path } = await newTable('pinned');
    writer.upsert([row('a', 9)]);
    await service.api.run(table, { service: 'compaction' });
    await service.api.run(table, { service: 'savepoint' });
    const theirs = await savepointsOf(path);
    const cut = { name: 'before 5', table: 'pinned', eventTime: { column: 'ts', before: 5 } };
    const address = '/snapshots/before%205';

    const { savepoints } = await service.api.expecting(201, 'POST', '/snapshots', cut);
    await service.api.run(table, { service: 'cleaning', keepVersions: 1 });

    expect((await service.api.query('SELECT id, ts FROM "before 5" ORDER BY id')).rows).toEqual([
      ['a', 1],
      ['b', 2],
    ]);
    expect(await savepointsOf(path)).toEqual(savepoints);
    expect(savepoints).toHaveLength(2);
    const storage = await service.api.get(`${address}/storage`);
    expect(storage).toMatchObject({ files: 3, blocksArchival: true, missingSavepoints: [] });
    expect(storage.bytes - storage.supersededBytes).toBeGreaterThan(0);
    expect(storage.supersededBytes).toBeGreaterThan(0);
    await service.api.expecting(409, 'POST', '/snapshots', cut);
    await service.api.expecting(409, 'POST', `${path}/jobs`, {
      service: 'savepoint-deletion',
      instant: savepoints[0],
    });

    const copy = join(service.root, 'export');
    await service.api.expecting(403, 'POST', `${address}/exports`, {
      path: `${service.root}-other`,
      format: 'hudi',
    });
    await service.api.expecting(409, 'POST', `${address}/exports`, {
      path: join(writer.path, 'in'),
      format: 'hudi',
    });
    await service.api.expecting(202, 'POST', `${address}/exports`, { path: copy, format: 'hudi' });
    await eventually(async () =>
      expect(await service.api.all(`${address}/exports`)).toMatchObject([{ state: 'succeeded', rows: 2 }]),
    );
    expect((await readValues(copy)).map(({ ts }) => ts)).toEqual([1, 2]);

    await service.api.expecting(204, 'DELETE', address);
    await eventually(async () => expect(await savepointsOf(path)).toEqual(theirs));
    await service.api.run(table, { service: 'cleaning', keepVersions: 1 });
    expect((await service.api.expecting(422, 'POST', '/snapshots', cut)).detail).toContain('cleaned away');
  });

  it('needs a lock and a worker, and expires with its savepoint', async () => {
    const { path } = await newTable('fleeting');
    const snapshot = { name: 'fleeting_now', table: 'fleeting', keepHours: 0.0001 };
    await service.api.expecting(200, 'PATCH', path, { lock: null });
    expect((await service.api.expecting(409, 'POST', '/snapshots', snapshot)).detail).toContain(
      'No lock is declared',
    );
    await service.api.expecting(200, 'PATCH', path, { lock: NO_LOCK, pool: 'idle' });
    expect((await service.api.expecting(409, 'POST', '/snapshots', snapshot)).detail).toContain(
      'the pool idle has no worker',
    );
    await service.api.expecting(200, 'PATCH', path, { pool: 'default' });

    await service.api.expecting(201, 'POST', '/snapshots', snapshot);

    await eventually(async () =>
      expect([await service.api.all('/snapshots?table=fleeting'), await savepointsOf(path)]).toEqual([
        [],
        [],
      ]),
    );
  });

  it.each([
    ['day', 'Europe/Berlin', '2026-03-28T23:00:00Z', '2026-03-30T00:00:00+02:00', '20260330'],
    ['day', 'America/Santiago', '2026-09-05T12:00:00Z', '2026-09-06T01:00:00-03:00', '20260906'],
    ['hour', 'Europe/Berlin', '2026-10-25T00:10:00Z', '2026-10-25T02:00:00+01:00', '20261025_0100'],
    ['hour', 'Asia/Kathmandu', '2026-01-01T00:00:00Z', '2026-01-01T06:00:00+05:45', '20260101_0015'],
  ])('ends each %s in %s at its boundary', (every, timezone, after, before, suffix) => {
    const rhythm = { every, timezone };

    expect(spellBoundary(boundaryAfter(Date.parse(after), rhythm), rhythm)).toEqual({ before, suffix });
  });

  it('has no schedule that keeps it for less than its lateness', async () => {
    const brief = {
      table: 'any',
      every: 'day',
      eventTime: { column: 'ts' },
      latenessMinutes: 120,
      keepHours: 2,
    };
    const { detail } = await service.api.expecting(422, 'PUT', '/snapshot-schedules/brief', brief);
    expect(detail).toContain('would expire');
  });

  it.runIf(IS_LONG)(
    'is taken on its schedule once the allowance for lateness has passed',
    { timeout: 240_000 },
    async () => {
      const { writer } = await newTable('scheduled');
      // The allowance ends at the next full minute that leaves time to save the schedule.
      const due = Math.ceil((Date.now() + 20_000) / 60_000) * 60_000;
      const boundary = Math.floor(due / 3_600_000) * 3_600_000;
      writer.upsert([row('a', boundary - 1), row('b', boundary)]);
      const settings = { table: 'scheduled', every: 'hour', latenessMinutes: (due - boundary) / 60_000 };
      const save = (status, eventTime) =>
        service.api.expecting(status, 'PUT', '/snapshot-schedules/hourly', { ...settings, eventTime });

      expect(await save(200, { column: 'ts', unit: 'millis' })).toMatchObject({
        nextAt: new Date(due).toISOString(),
      });
      expect((await save(422, { column: 'ts' })).detail).toContain('Give their unit');
      const { path } = await newTable('masked_later');
      const operator = await service.api.issue('scheduling', 'operator');
      const cut = { ...settings, table: 'masked_later', eventTime: { column: 'ts', unit: 'millis' } };
      await operator.expecting(200, 'PUT', '/snapshot-schedules/cut', cut);
      await service.api.expecting(200, 'PUT', `${path}/masks`, { masks: { ts: 'redact' } });

      const [{ name, createdAt }] = await eventually(async () => {
        const taken = await service.api.all('/snapshots?table=scheduled');
        expect(taken).toHaveLength(1);
        return taken;
      }, 150_000);
      expect(Date.parse(createdAt)).toBeGreaterThanOrEqual(due);
      await eventually(async () =>
        expect(await operator.all('/snapshot-schedules')).toContainEqual(
          expect.objectContaining({
            name: 'cut',
            lastError: expect.stringContaining('only an admin can cut'),
          }),
        ),
      );
      const alerts = () => service.api.all(`/alerts?state=open&table=${path.split('/').at(-1)}`);
      await eventually(async () => expect(JSON.stringify(await alerts())).toContain('only an admin can cut'));
      await operator.expecting(200, 'PUT', '/snapshot-schedules/cut', { ...cut, table: 'scheduled' });
      await eventually(async () => expect(await alerts()).toEqual([]));
      expect((await service.api.query(`SELECT ts FROM ${name} ORDER BY id`)).rows).toEqual([
        [boundary - 1],
        [2],
      ]);
    },
  );
});

describe('a quality check', () => {
  const fields = [
    { name: 'id', type: 'string' },
    { name: 'ts', type: 'long' },
    { name: 'note', type: ['null', 'string'], default: null },
  ];

  it('of each kind passes on good rows and fails on bad ones', async () => {
    const { writer, path } = await newTable('checked', { fields });
    writer.upsert([
      { ...row('a', 3), note: "it's" },
      { ...row('b', 4), note: '2024-01-01' },
    ]);
    const rules = {
      'not-null': { kind: 'notNull', column: 'note' },
      key: { kind: 'unique' },
      unique: { kind: 'unique', columns: ['ts'] },
      range: { kind: 'range', column: 'ts', min: 3, max: 4 },
      accepted: { kind: 'acceptedValues', column: 'note', values: ["it's", '2024-01-01'] },
      drift: { kind: 'rowCountDrift', maxPercent: 50 },
      own: { kind: 'sql', sql: 'FROM checked WHERE ts > 4; ' },
    };
    for (const [name, rule] of Object.entries(rules))
      await service.api.expecting(200, 'PUT', `${path}/checks/${name}`, { rule, afterCommits: false });
    expect((await service.api.expecting(200, 'POST', `${path}/gate`)).runs).toHaveLength(7);

    writer
      .begin(undefined, { fileId: 'other-0' })
      .rows([row('a', 3), { ...row('c', 5), note: 'no' }])
      .commit();

    await service.api.expecting(409, 'POST', `${path}/gate`);
    const last = (await service.api.all(`${path}/checks`)).map(({ name, lastRun }) => [
      name,
      lastRun.state,
      lastRun.value,
    ]);
    expect(last.sort()).toEqual(
      Object.keys(rules)
        .map((name) => [name, 'failed', name === 'drift' ? 4 : 1])
        .sort(),
    );
    expect(await service.api.expecting(201, 'POST', `${path}/checks/drift/runs`)).toMatchObject({
      state: 'failed',
    });
    expect(await service.api.all(`${path}/checks/drift/runs`, 2)).toHaveLength(3);
    await service.api.expecting(400, 'PUT', `${path}/checks/bad`, {
      rule: { kind: 'notNull', column: 'nothing' },
    });
  });

  it('finds the key of a table without meta fields', async () => {
    const { id } = await service.api.register({
      path: service.copyOf('v9_cow_no_meta_fields'),
      name: 'bare',
    });
    const path = `/tables/${id}/checks/key`;
    await service.api.expecting(200, 'PUT', path, { rule: { kind: 'unique' }, afterCommits: false });

    expect(await service.api.expecting(201, 'POST', `${path}/runs`)).toMatchObject({
      state: 'passed',
      value: 0,
    });
  });

  it('gives no verdict on a column that is masked for its author', async () => {
    const { path } = await newTable('veiled');
    const operator = await service.api.issue('checking', 'operator');
    const small = { rule: { kind: 'range', column: 'ts', max: 1 }, afterCommits: false };
    await operator.expecting(200, 'PUT', `${path}/checks/early`, small);
    await service.api.expecting(200, 'PUT', `${path}/checks/admins`, small);

    await service.api.expecting(200, 'PUT', `${path}/masks`, { masks: { TS: 'redact', id: 'hash' } });

    const run = (name) => operator.expecting(201, 'POST', `${path}/checks/${name}/runs`);
    expect(await run('early')).toMatchObject({
      state: 'error',
      detail: expect.stringContaining('ts is masked'),
    });
    expect(await run('admins')).toMatchObject({ state: 'failed', value: null });
    await operator.expecting(403, 'PUT', `${path}/checks/late`, small);
    await operator.expecting(403, 'PUT', `${path}/checks/key`, { rule: { kind: 'unique' } });
  });

  it('runs after commits and on a schedule, and opens and resolves an alert', async () => {
    const { writer, table, path } = await newTable('watched');
    await service.api.expecting(422, 'POST', `${path}/gate`);
    const alerts = async (state) =>
      (await service.api.all(`/alerts?table=${table.id}&state=${state}`)).map(({ finding }) => finding.rule);
    await service.api.expecting(200, 'PUT', `${path}/checks/small`, {
      rule: { kind: 'range', column: 'ts', min: 2 },
    });
    const fresh = { rule: { kind: 'freshness', maxMinutes: 60 }, afterCommits: false, everyMinutes: 60 };
    await service.api.expecting(200, 'PUT', `${path}/checks/fresh`, fresh);
    await eventually(async () =>
      expect((await alerts('open')).sort()).toEqual(['check:fresh', 'check:small']),
    );

    writer.catchUp().upsert([row('a', 2)]);

    await eventually(async () => expect(await alerts('resolved')).toEqual(['check:small']));
    expect(await service.api.all(`${path}/checks/fresh/runs`)).toMatchObject([{ trigger: 'schedule' }]);
    expect(await service.api.expecting(200, 'POST', `${path}/gate`)).toMatchObject({ passed: true });
  });
});
