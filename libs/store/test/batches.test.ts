import { once } from 'node:events';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { addJob, addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';

let store, close;
beforeAll(async () => void ({ store, close } = await openEmbeddedStore()));
afterAll(() => close());

const INSTANT = '20260101000000000';
const offerOf = (count: number) => ({
  instant: INSTANT,
  plan: 'plan',
  batches: Array.from({ length: count }, (_, at) => ({ units: `units ${at + 1}`, fileGroups: 1, bytes: 1 })),
});

async function leased(): Promise<{ holder: string; worker: string }> {
  const holder = crypto.randomUUID();
  const data = { kind: 'job', subject: holder, holder, expiresAt: new Date('2100-01-01') };
  await databaseOf(store).taskLease.create({ data });
  return { holder, worker: 'here' };
}

/** A running job, in a pool of its own. */
async function runningJob() {
  const [pool, own] = [crypto.randomUUID(), await leased()];
  const id = await addJob(store, {
    tableId: await addTable(store),
    service: 'compaction',
    state: 'queued',
    pool,
  });
  return { job: await store.jobs.start(id, pool, own.holder), own };
}

const batchesOf = ({ id }) => store.batches.list(id, { after: undefined, take: 100 });

it("delivers batches through the embedded queues, in the slots of jobs, and stops them with their job's attempt", async () => {
  const { job } = await runningJob();
  const started = [];
  const ending = new AbortController();
  const run = async ({ kind, subject, holder }) => {
    const batch = await store.batches.start(subject, { holder, worker: 'other' });
    started.push({ kind, holder, ...batch });
    await (batch.number === 1 ? store.batches.finish(holder, batch) : once(ending.signal, 'abort'));
  };
  const runner = store.runnerOf([
    { kind: 'job', otherKinds: ['job-batch'], target: job.pool, slots: 1, leaseMs: 60_000, run },
  ]);
  onTestFinished(async () => void (ending.abort(), await runner.stop()));
  vi.spyOn(runner, 'sweep').mockResolvedValue(undefined);
  await runner.start();

  await store.batches.offer(job, offerOf(3));
  await expect.poll(() => started.length).toBe(2);
  expect(started).toMatchObject(
    [1, 2].map((n) => ({ kind: 'job-batch', plan: 'plan', units: `units ${n}`, run: 1 })),
  );
  expect(await store.batches.isWanted(started[1].holder)).toBe(true);

  await store.jobs.settle(job, { kind: 'failed', reason: 'Too late.', retryable: false });
  expect(await store.batches.isWanted(started[1].holder)).toBe(false);
  await store.batches.finish(started[1].holder, started[1]);
  expect(await store.batches.finishedAmong(job, INSTANT, [1, 2, 3])).toEqual([
    { number: 1, run: 1, worker: 'other' },
  ]);
  await store.batches.offer(job, offerOf(4));
  expect((await batchesOf(job)).map(({ isOpen }) => isOpen)).toEqual([false, false, false]);
});

it("leaves a batch that has failed or lost three runs to its job's process, which takes it first", async () => {
  const { job, own } = await runningJob();
  for (let repeat = 0; repeat < 2; repeat++) await store.batches.offer(job, offerOf(3));
  const [, second, third] = await batchesOf(job);
  const other = await leased();
  await store.batches.start(second.id, other);
  await store.batches.fail(other.holder, 'No mount.');
  for (let run = 1; run <= 3; run++) {
    const dying = await leased();
    expect(await store.batches.start(third.id, dying)).toMatchObject({ run });
    await databaseOf(store).taskLease.delete({ where: { holder: dying.holder } });
    await store.batches.finish(dying.holder, { number: 3, run });
  }
  for (const { id } of [second, third]) expect(await store.batches.start(id, other)).toBeUndefined();

  const taken = [];
  for (let batch; (batch = await store.batches.takeOwn(job, own));) {
    expect(await store.batches.takeOwn(job, own)).toEqual(batch);
    taken.push(batch);
    await store.batches.finish(own.holder, batch);
  }
  expect(taken).toEqual([
    { number: 2, run: 2, failure: 'No mount.' },
    { number: 3, run: 4, failure: null },
    { number: 1, run: 1, failure: null },
  ]);
});
