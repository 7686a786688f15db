import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parquetReadObjects } from 'hyparquet';
import { expect, it } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { freePort } from '../../../testing/service/free-port.ts';
import { Program, signalAtCommit } from '../../../testing/service/program.ts';
import { diagnoseTable } from '../../../testing/services.ts';
import { REPAIRABLE } from '../../../testing/damage/repairable.ts';
import { age } from '../../../testing/damage/steps.ts';
import { caseOf, copyOfTable, expectedLinesOf, filesOf, scratchFolder } from '../../../testing/tables.ts';

const BIN = fileURLToPath(new URL('../../../bin/laketender.js', import.meta.url));

function laketender(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [BIN, ...args]);
  return { status, bytes: stdout, stdout: stdout.toString(), stderr: stderr.toString() };
}

it.each([['--help'], ['savepoint', 'list', '--help']])(
  'prints help to a reader that has left: %s',
  async (...args) => {
    const child = spawn(process.execPath, [BIN, ...args]);
    child.stdout.destroy();
    expect(await once(child, 'close')).toEqual([0, null]);
  },
);

it("aligns a table's columns, past Hudi's long file names", () => {
  const [header, , row] = laketender('read', copyOfTable('v9_mor_backlog')).stdout.split('\n');
  expect(row.slice(header.indexOf(' id '))).toMatch(/^ o-\d+ /);
});

it('inspects a table as JSON', () => {
  const { status, stdout } = laketender('inspect', copyOfTable('v8_mor_pending'));
  const table = JSON.parse(stdout);
  expect([status, table.name, table.type, table.tableVersion]).toEqual([
    0,
    'v8_mor_pending',
    'MERGE_ON_READ',
    8,
  ]);
  expect(table.timeline).toContainEqual({
    time: expect.any(String),
    action: 'compaction',
    state: 'requested',
  });
});

it('reads a table as JSON Lines and as Parquet', async () => {
  const path = copyOfTable('v9_mor_pending');
  const expected = comparableRows(expectedLinesOf('v9_mor_pending'));
  expect(comparableRows(laketender('read', path, '--format', 'jsonl').stdout.trimEnd().split('\n'))).toEqual(
    expected,
  );

  const rows = await parquetReadObjects({
    file: new Uint8Array(laketender('read', path, '--format', 'parquet').bytes).buffer,
  });
  expect(rows.map(({ id, city }) => [id, city]).sort()).toEqual(
    expected.map(({ id, city }) => [id, city]).sort(),
  );
});

it('shows in a dry run the plans that it then runs, and writes nothing', () => {
  const path = copyOfTable('v9_mor_pending');
  const before = filesOf(path);
  const dry = JSON.parse(laketender('compact', path, '--lock', 'filesystem', '--dry-run', '--json').stdout);
  expect(filesOf(path)).toEqual(before);

  const real = JSON.parse(laketender('compact', path, '--lock', 'filesystem', '--json').stdout);

  expect(dry.plans).toMatchObject([real.plans[0], { instant: null, fileGroups: real.plans[1].fileGroups }]);
  expect(real.receipts.map(({ plannedBy }) => plannedBy)).toEqual(['writer', 'laketender']);
  expect(laketender('compact', path, '--lock', 'none')).toMatchObject({
    status: 0,
    stdout: 'Nothing to compact.\nNo file slice has logs to compact.\n',
  });
});

it.each([
  [0, 'v9_cow_small_files', ['compact', '--lock', 'none'], ''],
  [
    2,
    'v9_mor_backlog',
    ['compact'],
    "'--lock <provider>' not specified. It is the writers' lock: filesystem",
  ],
  ...inLongForm(
    [2, 'v9_mor_backlog', ['compact', '--lock', 'maybe'], 'maybe'],
    [2, 'v9_mor_backlog', ['compact', '--lock', 'none', '--timezone', 'Mars/Olympus'], 'Mars/Olympus'],
    [2, 'v9_mor_backlog', ['read', '--format', 'xml'], 'xml'],
  ),
  [3, 'v6_mor_failed_write', ['compact', '--lock', 'none'], 'still pending'],
  ...inLongForm(
    [3, 'v9_mor_backlog', ['compact', '--lock', 'none', '--memory', '64MB'], 'at least 512 MiB'],
    [3, 'v9_cow_orc', ['read'], 'ORC'],
  ),
  [3, 'v6_mor_payload_custom', ['read'], 'payload class'],
])('exits with %i for %s and %j, and writes nothing', (status, table, [command, ...flags], words) => {
  const path = copyOfTable(table);
  const before = filesOf(path);
  const result = laketender(command, path, ...flags);
  expect(result).toMatchObject({ status, stderr: expect.stringContaining(words) });
  expect(filesOf(path)).toEqual(before);
});

it('exits with 1 for a lock that cannot be reached, though there is nothing to do', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const lock = `hms://${address}/sales/trips`;

  const { status, stdout, stderr } = laketender('compact', copyOfTable('v9_cow_small_files'), '--lock', lock);

  expect([status, stdout]).toEqual([1, '']);
  expect(stderr.trimEnd().split('\n')).toEqual([
    ...Array(2).fill(expect.stringMatching(`${address} cannot be reached .* Trying again`)),
    expect.stringMatching(`${address} cannot be reached .* Check its host and port`),
  ]);
});

it('exits with 1 for a path that is no table', () => {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, '');
  expect(laketender('inspect', file)).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining(file),
  });
});

it.each(sampleOf(['v6_mor_backlog', 'v9_mor_backlog'], 1, 'kills'))(
  'finishes the compaction of %s after kill -9',
  async (name) => {
    const path = copyOfTable(name);
    const timeline = join(path, name.startsWith('v6') ? '.hoodie' : '.hoodie/timeline');
    const published = () =>
      ['apac', 'emea', 'latam']
        .flatMap((each) => readdirSync(join(path, each)))
        .filter((file) => file.includes('_0-0-0_'));
    const killed = Program.laketender(['compact', path, '--lock', 'filesystem'], signalAtCommit('SIGKILL'));
    expect(await killed.ended).toBe('SIGKILL');
    expect(published()).not.toEqual([]);
    expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf(name)));

    const { receipts } = JSON.parse(laketender('compact', path, '--lock', 'filesystem', '--json').stdout);

    expect(receipts).toMatchObject([{ rolledBackAttempt: true }]);
    expect(published().sort()).toEqual(receipts[0].fileGroups.map(({ baseFile }) => baseFile).sort());
    expect(readdirSync(timeline).filter((file) => file.endsWith('.commit'))).toHaveLength(1);
    expect(existsSync(join(path, '.hoodie/lock'))).toBe(false);
    expect(await readRows(path, { readOptimized: true })).toEqual(comparableRows(expectedLinesOf(name)));
  },
);

it('cleans around a savepoint until that is deleted', () => {
  const path = copyOfTable('v9_cow_small_files');
  const clean = (...flags) => laketender('clean', path, '--lock', 'none', '--keep-versions', '1', ...flags);
  const [{ instant }] = JSON.parse(laketender('savepoint', 'list', path, '--json').stdout).savepoints;
  expect(clean('--keep-hours', '1').status).toBe(2);
  expect(clean('--keep-from', 'yesterday').status).toBe(2);
  clean();

  const deletion = laketender('savepoint', 'delete', path, instant, '--lock', 'none');
  expect(deletion.stdout).toContain(`Deleted the savepoint ${instant}`);
  expect(clean('--dry-run').stdout).toMatch(
    /^Would delete \d+ files?, .*\.parquet\n {2}readable {2}from \d{17} on\n$/s,
  );
});

it('says what a rollback would do and has done, and takes only an instant time', () => {
  const path = copyOfTable('v6_mor_failed_write');
  expect(laketender('rollback', '--lock', 'none', path, '--dry-run').stdout).toMatch(
    /^Would roll back the deltacommit \d+: delete 2 files, .* and add 2 logs with a rollback block/,
  );
  expect(laketender('rollback', '--lock', 'none', path).stdout).toMatch(
    /^Rolled back the deltacommit \d+ as \d+\n {2}deleted +2 files/,
  );
  expect(laketender('rollback', '--lock', 'none', path, 'yesterday')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Give an instant time'),
  });
});

it('restores to a savepoint, and refuses a commit that has none', () => {
  const path = copyOfTable('v6_cow_small_files');
  const { completedInstants } = caseOf('v6_cow_small_files');
  const savepoint = completedInstants.find(({ action }) => action === 'savepoint').time;
  expect(laketender('restore', '--lock', 'none', path, completedInstants[0].time)).toMatchObject({
    status: 3,
    stderr: expect.stringContaining(savepoint),
  });
  expect(laketender('restore', '--lock', 'none', path, savepoint).stdout).toMatch(
    /^Restored to \d+ as \d+: undid 2 instants/,
  );
});

it('diagnoses a table, previews a repair, and makes it only under a declared lock', async () => {
  const path = copyOfTable('v9_mor_backlog');
  age(path, 0);
  REPAIRABLE['torn properties with a backup'].make(path);
  const rulesIn = ({ findings }) => findings.map(({ rule }) => rule);
  const fix = (...flags) => laketender('doctor', path, '--fix', 'bad-properties', ...flags);
  expect(rulesIn(JSON.parse(laketender('doctor', path).stdout))).toContain('bad-properties');

  expect(fix().status).toBe(2);
  expect(fix('--lock', 'filesystem', '--dry-run').stdout).toContain('Would restore');
  expect(rulesIn(await diagnoseTable(path))).toContain('bad-properties');
  expect(fix('--lock', 'filesystem')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Repaired'),
  });
  expect(rulesIn(await diagnoseTable(path))).not.toContain('bad-properties');
});
