import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished } from 'vitest';
import { fingerprintOf } from '../../../../libs/services/test/proof/table-state.ts';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { Random } from '../../../../testing/proof/random.ts';
import { expectAtRest } from '../../../../testing/proof/rest.ts';
import { readRows, readValues } from '../../../../testing/rows.ts';
import { Client } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { BY_COUNT } from '../../../../testing/service/due-table.ts';
import { eventually, Program, signalAtCommit } from '../../../../testing/service/program.ts';
import { SyntheticTable } from '../../../../testing/synthetic-table.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '8' });

const LOCK = { provider: 'filesystem' };
const compact = (path, env) =>
  Program.laketender(['compact', path, '--lock', 'filesystem', '--timezone', 'UTC'], env);
const lockOf = (path) => join(path, '.hoodie/lock');
const commitsOf = async (path) =>
  (await openTable(path)).timeline.instants.filter(({ action }) => action !== 'deltacommit');

/** A writer that commits under the file-system lock, and knows the rows that it has written. */
function writer(random) {
  const table = new SyntheticTable({ path: mkdtempSync(join(service.root, 'load-')) });
  let last = 0;
  table.tick = () => new Date((last = Math.max(Date.now(), last + 1))).toISOString().replace(/\D/g, '');
  const rows = new Map();
  let writes = 0;
  function write() {
    if (!tryLock(table.path)) return;
    const row = { id: `k${random.below(20)}`, ts: ++writes };
    table.upsert([{ ...row, ts: BigInt(row.ts) }]);
    rows.set(row.id, row);
    rmSync(lockOf(table.path));
  }
  write();
  return { path: table.path, write, rows, writes: () => writes };
}

function tryLock(path) {
  try {
    writeFileSync(lockOf(path), '', { flag: 'wx' });
    return true;
  } catch (error) {
    if (error.code === 'EEXIST') return false;
    throw error;
  }
}

it.runIf(IS_LONG)('frees the lock of a killed command with the next command', async () => {
  const path = service.copyOf('v6_mor_backlog');
  const rows = await readRows(path);
  expect(await compact(path, signalAtCommit('SIGKILL')).ended).toBe('SIGKILL');
  expect(existsSync(lockOf(path))).toBe(true);

  expect(await compact(path).ended).toBe(0);

  expect([existsSync(lockOf(path)), await readRows(path)]).toEqual([false, rows]);
  expect(await commitsOf(path)).toMatchObject([{ state: 'completed' }]);
});

it.runIf(IS_LONG)(
  'frees the lock of a job that is killed at each of its commits, even when no attempt is left',
  async () => {
    const table = await service.api.register({
      path: service.copyOf('v9_mor_backlog'),
      lock: LOCK,
      pool: 'doomed',
    });
    const worker = Program.laketender(['worker', '--pool', 'doomed'], {
      ...service.environment,
      ...signalAtCommit('SIGKILL'),
    });
    onTestFinished(() => worker.dispose());

    expect(await service.api.run(table, { service: 'compaction' })).toMatchObject({
      state: 'failed',
      attempts: 3,
    });

    expect(worker.output.match(/At the commit/g)).toHaveLength(3);
    expect(existsSync(lockOf(table.path))).toBe(false);
  },
);

it('commits and deletes nothing after freezing between its last check and its commit', async () => {
  const table = await service.api.register({ path: service.copyOf('v9_mor_backlog'), lock: LOCK });
  const rows = await readRows(table.path);
  const frozen = compact(table.path, signalAtCommit('SIGSTOP'));
  onTestFinished(() => frozen.dispose());
  await frozen.prints(/At the commit/);
  const since = Date.now();

  expect(await service.api.run(table, { service: 'compaction' })).toMatchObject({ state: 'succeeded' });
  report('A frozen holder of the lock', { secondsUntilFinished: Math.round((Date.now() - since) / 1000) });
  const finished = fingerprintOf(table.path);

  expect(await frozen.signal('SIGCONT')).not.toBe(0);
  expect([fingerprintOf(table.path), await readRows(table.path)]).toEqual([finished, rows]);
  expect(await commitsOf(table.path)).toMatchObject([{ state: 'completed' }]);
});

it(
  'loses nothing when workers, the API, Redis and PostgreSQL are killed under load',
  { timeout: 1_800_000 },
  async () => {
    const random = new Random(`${SEED} kills`);
    const writers = Array.from({ length: 4 }, () => writer(new Random(`${SEED} ${random.fraction()}`)));
    const overrides = { ...BY_COUNT, cleaning: { keepCommits: 5, keepHours: 0, everyMinutes: 0 } };
    const tables = [];
    for (const { path } of writers)
      tables.push(
        await service.api.register({
          path,
          lock: LOCK,
          writer: { confirmed: true },
          profile: 'olap',
          overrides,
        }),
      );
    const load = setInterval(() => writers.forEach(({ write }) => write()), 1000);
    onTestFinished(() => clearInterval(load));

    let [api] = service.programs;
    const { servers } = service;
    const kills = {
      worker: () => service.worker.signalGroup('SIGKILL').then(() => service.startWorker()),
      async api() {
        await api.signalGroup('SIGKILL');
        service.api = await Client.of((api = service.listen('api')));
      },
      redis: () => servers.killRedis().then(() => servers.restartRedis()),
      postgres: () => servers.killPostgres().then(() => servers.restartPostgres()),
    };
    const rounds = IS_LONG ? 10 : 1;
    for (let round = 0; round < rounds; round++) {
      for (const kill of random.shuffled(Object.values(kills))) {
        await eventually(async () => expect(await service.api.all('/jobs?state=running')).not.toEqual([]));
        await sleep(random.below(2000));
        await kill();
      }
    }
    clearInterval(load);

    let jobs = 0;
    for (const [position, table] of tables.entries()) {
      const done = await expectAtRest(service.api, table);
      expect(done.compaction).toBeGreaterThan(0);
      jobs += Object.values(done).reduce((sum, count) => sum + count);
      const replay = [...writers[position].rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
      expect(await readValues(table.path)).toEqual(replay);
    }
    report('Real kills', {
      kills: rounds * 4,
      jobs,
      writes: writers.reduce((sum, { writes }) => sum + writes(), 0),
    });
  },
);
