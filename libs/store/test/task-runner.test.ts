import { once } from 'node:events';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';
import { LeaseRepository } from '../src/tasks/lease-repository.ts';

// The kind `scan` stands for any: each row of `discoveries` is a task, which is due at its `nextScanAt`.
let store, db, close;
beforeAll(async () => {
  ({ store, close } = await openEmbeddedStore());
  db = databaseOf(store);
});
beforeEach(
  async () => void (await db.$executeRaw`WITH gone AS (DELETE FROM discoveries) DELETE FROM task_leases`),
);
afterAll(() => close());

const add = (...names) =>
  db.discovery.createMany({ data: names.map((name) => ({ name, settings: {}, nextScanAt: new Date(0) })) });
const finish = async ({ subject }) => void (await db.discovery.delete({ where: { name: subject } }));
const left = () => db.discovery.count();
const aborted = (signal) => signal.aborted || once(signal, 'abort');

/** With `sweeps: false`, the runner's only sweep is over before the test adds a task. */
async function startRunner(handler, { sweeps = true } = {}) {
  const runner = store.runnerOf([{ kind: 'scan', slots: 2, leaseMs: 60_000, ...handler }]);
  onTestFinished(() => runner.stop());
  const sweep = vi.spyOn(runner, 'sweep');
  if (!sweeps) sweep.mockResolvedValue(undefined);
  await runner.start();
  return runner;
}

it('delivers each announced task once, to runners that stay within their slots', async () => {
  const names = [...'abcdefghijkl'];
  const ran = [];
  let peak = 0;
  for (let n = 0; n < 2; n++) {
    const running = new Set();
    const run = async (task) => {
      ran.push(task.subject);
      peak = Math.max(peak, running.add(task).size);
      await finish(task);
      running.delete(task);
    };
    await startRunner({ run }, { sweeps: false });
  }
  await add(...names);
  for (let n = 0; n < 3; n++) store.parts.announcer.announce('scan');

  await expect.poll(left).toBe(0);
  expect(ran.sort()).toEqual(names);
  expect(peak).toBeLessThanOrEqual(2);
});

it('delivers a task again that fell due while it ran, and one that asked for a pause only after it', async () => {
  const times = [];
  const run = async (task) => {
    times.push(Date.now());
    if (times.length === 2) return { pauseMs: 500 };
    if (times.length === 3) await finish(task);
  };
  await startRunner({ run }, { sweeps: false });
  await add('a');
  store.parts.announcer.announce('scan');

  await expect.poll(left).toBe(0);
  expect(times).toHaveLength(3);
  expect(times[2] - times[1]).toBeGreaterThanOrEqual(500);
});

it('finds a task that nobody announced, and runs it again after an error', async () => {
  await add('a');
  const run = vi.fn(finish).mockRejectedValueOnce(new Error('Not this time.'));
  await startRunner({ run });
  await expect.poll(left).toBe(0);
  expect(run).toHaveBeenCalledTimes(2);
});

it('gives the slot of a stalled task to the next, and stops both on a drain', async () => {
  await add('a', 'b', 'c');
  const tasks = [];
  const run = async (task) => {
    task.setStalled(tasks.push(task) === 1);
    await aborted(task.stopping);
  };
  const runner = await startRunner({ slots: 1, stopsOnDrain: true, run });
  await expect.poll(() => tasks.length).toBe(2);

  runner.setDraining(true);
  await expect.poll(() => db.taskLease.count({ where: { kind: 'scan' } })).toBe(0);
  expect([tasks.length, await left()]).toEqual([2, 3]);
});

it('tells a run that its lease has gone to another, and lets it neither renew nor release that', async () => {
  await add('a');
  const tasks = [];
  const runner = await startRunner({
    run: async (task) => void (tasks.push(task) && (await aborted(task.lost))),
  });
  await expect.poll(() => tasks.length).toBe(1);
  const leases = new LeaseRepository(db);
  const task = { kind: 'scan', subject: 'a', tableId: null, target: '', isBackground: false };
  expect(await leases.claim(task, 60_000)).toBeUndefined();

  const successor = await db.$transaction(async (tx) => {
    await tx.taskLease.updateMany({ data: { expiresAt: new Date(0) } });
    return new LeaseRepository(tx).claim(task, 60_000);
  });
  await expect.poll(() => runner.running('scan')).toBe(0);
  expect(await db.taskLease.findMany({ where: { kind: 'scan' } })).toMatchObject([{ holder: successor }]);
});
