import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { newJobSchema, type NewJobBody } from '@laketender/contracts/job-requests';
import type { WorkOrder } from '@laketender/contracts/job-work';
import { expect, it, onTestFinished, vi } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { childOf } from '../../../testing/service/children.ts';
import { eventually } from '../../../testing/service/program.ts';
import { copyOfTable, DUE_TABLE, scratchFolder } from '../../../testing/tables.ts';
import { attemptInProcess, type AttemptControls } from '../src/process/attempt-outcome.ts';
import { ProcessPool } from '../src/process/process-pool.ts';

const PROGRAM = fileURLToPath(new URL('../../../dist/task-process.js', import.meta.url));
const COMPACTION = { service: 'compaction' } as const;
const CLEANING = { service: 'cleaning', keepCommits: 100 } as const;

function startChildren() {
  const children = new ProcessPool({
    program: PROGRAM,
    kind: 'job',
    idleMs: 60_000,
    keepsOneReady: true,
    log: console.error,
  });
  onTestFinished(() => children.close());
  const run = (
    path: string,
    request: NewJobBody,
    controls: Partial<AttemptControls> = {},
    order: Partial<WorkOrder> = {},
  ) =>
    attemptInProcess(
      children,
      'job',
      {
        ...{ path, request: newJobSchema.parse(request), requestedBy: 'me', steps: ['serve'] },
        ...{ lock: { provider: 'filesystem' }, writer: { timezone: 'UTC' }, ...order },
      },
      {
        overdue: new AbortController().signal,

        log: () => {},
        ...controls,
      },
    );
  return { children, run };
}

const idleChild = () => eventually(() => childOf(process, 'laketender idle'));
const isRunning = (pid: number) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

it('runs one job after another in one process, each to the right rows', async () => {
  const { run } = startChildren();
  const pid = await idleChild();
  for (const name of [DUE_TABLE, 'v6_mor_backlog']) {
    const path = copyOfTable(name);
    const rows = await readRows(path);
    expect(await run(path, COMPACTION)).toMatchObject({ kind: 'succeeded' });
    expect(await run(path, COMPACTION)).toMatchObject({ kind: 'skipped' });
    expect([await readRows(path), await idleChild()]).toEqual([rows, pid]);
  }
});

it.runIf(existsSync('/proc'))("counts no earlier job's CPU time in a receipt", async () => {
  const { run } = startChildren();
  const pid = await idleChild();
  const cpuMs = () => {
    const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
    return (Number(ticks[11]) + Number(ticks[12])) * 10;
  };
  await run(copyOfTable(DUE_TABLE), COMPACTION);
  const before = cpuMs();
  const { result } = await run(copyOfTable(DUE_TABLE), COMPACTION);
  expect(result?.receipt?.cpuMs).toBeGreaterThan(0);
  // Each of the two counts is rounded down to a tick.
  expect(result?.receipt?.cpuMs).toBeLessThanOrEqual(cpuMs() - before + 20);
});

it.each<[string, string, () => string, NewJobBody, Partial<WorkOrder>]>([
  ['a failure', 'failed', () => scratchFolder(), COMPACTION, {}],
  ['a refusal', 'skipped', () => copyOfTable('v6_mor_failed_write'), COMPACTION, {}],
  [
    'it has outgrown half of the memory',
    'skipped',
    () => copyOfTable(DUE_TABLE),
    CLEANING,
    { memoryBytes: 2 ** 26 },
  ],
])('replaces a process after %s', async (_why, kind, tableOf, request, order) => {
  const { run } = startChildren();
  const pid = await idleChild();
  expect(await run(tableOf(), request, {}, order)).toMatchObject({ kind });
  expect(isRunning(pid)).toBe(false);
  expect(await idleChild()).not.toBe(pid);
});

it('ends a process that could not release the lock, so that the next job frees it', async () => {
  const hook = join(scratchFolder(), 'stuck-lock.mjs');
  writeFileSync(
    hook,
    `import fs from 'node:fs';
     import { syncBuiltinESMExports } from 'node:module';
     fs.unlinkSync = () => { throw Object.assign(new Error('I/O error'), { code: 'EIO' }); };
     syncBuiltinESMExports();`,
  );
  vi.stubEnv('NODE_OPTIONS', `--import ${pathToFileURL(hook).href}`);
  const { run } = startChildren();
  vi.unstubAllEnvs();
  const [pid, path] = [await idleChild(), copyOfTable(DUE_TABLE)];

  expect(await run(path, { service: 'savepoint' })).toMatchObject({ kind: 'succeeded' });

  expect(JSON.parse(readFileSync(`${path}/.hoodie/lock`, 'utf8')).laketender.pid).toBe(pid);
  expect(isRunning(pid)).toBe(false);
  await run(path, CLEANING);
  expect(existsSync(`${path}/.hoodie/lock`)).toBe(false);
});

it.each([
  ['cancelled', 'admin', 'Cancelled by admin.'],
  ...inLongForm(
    ['overdue', 7, "It ran past its worker's time limit of 7 s."],
    ['lost', undefined, 'Its worker lost the lease.'],
  ),
])('stops a process that has served before on the signal %s', async (control, why, reason) => {
  const { run } = startChildren();
  const [pid, path] = [await idleChild(), copyOfTable(DUE_TABLE)];
  await run(path, CLEANING);
  const timeline = readdirSync(`${path}/.hoodie/timeline`);
  writeFileSync(`${path}/.hoodie/lock`, '');
  const stop = new AbortController();
  const onProgress = (message: string) => /Waiting for the lock/.test(message) && stop.abort(why);

  expect(await run(path, COMPACTION, { [control]: stop.signal, onProgress })).toMatchObject({ reason });

  expect([isRunning(pid), readdirSync(`${path}/.hoodie/timeline`)]).toEqual([false, timeline]);
  rmSync(`${path}/.hoodie/lock`);
  expect(await run(path, COMPACTION)).toMatchObject({ kind: 'succeeded' });
});

it("passes neither an ended job's signals nor its listeners on to the next job", async () => {
  const { run } = startChildren();
  const [path, late, heard] = [copyOfTable(DUE_TABLE), new AbortController(), vi.fn()];
  await run(path, CLEANING, { cancelled: late.signal, lost: late.signal, onProgress: heard });
  heard.mockClear();
  expect(await run(path, COMPACTION, { onProgress: () => late.abort() })).toMatchObject({
    kind: 'succeeded',
  });
  expect([late.signal.aborted, heard.mock.calls]).toEqual([true, []]);
});

it('gives no job to a process that died while it was idle, and leaves none when it closes', async () => {
  const { children, run } = startChildren();
  const dead = await idleChild();
  process.kill(dead, 'SIGKILL');
  await eventually(() => expect(isRunning(dead)).toBe(false));
  expect(await run(copyOfTable(DUE_TABLE), CLEANING)).toMatchObject({ kind: 'skipped' });
  const pid = await idleChild();
  await children.close();
  expect(isRunning(pid)).toBe(false);
});
