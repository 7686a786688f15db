import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import type { JobState } from '@laketender/contracts/jobs';
import { startOf } from '@laketender/store/rows/sample-steps';
import { expect, it, onTestFinished } from 'vitest';
import { addJob, addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';
import { JobTallies } from '../src/history/job-tallies.ts';
import { reclaimedBytesOf, summaryOf } from '../src/history/tally.ts';

it('sums the jobs of a period the same before and after their hours are closed', async () => {
  const { store, close } = await openEmbeddedStore();
  onTestFinished(close);
  const tallies = new JobTallies(store);
  const tableId = await addTable(store);
  const hour = startOf(Date.now(), HOUR) - 6 * HOUR;
  const add = (service: string, state: JobState, endMs: number, tookMs: number, bytes = 0, dryRun = false) =>
    addJob(store, {
      ...{ tableId, service, state, dryRun },
      startedAt: new Date(endMs - tookMs),
      finishedAt: new Date(endMs),
      result: { receipt: { before: { bytes } } },
    });
  const from = new Date(hour - 20 * MINUTE);
  await add('archival', 'succeeded', hour - 3 * HOUR, 5);
  await add('cleaning', 'succeeded', from.getTime() - 1, 5, 1);
  await add('cleaning', 'succeeded', from.getTime(), 7, 10);
  await add('cleaning', 'succeeded', hour, 1249, 100);
  await add('cleaning', 'succeeded', hour + HOUR, 1250, 1000);
  await add('cleaning', 'succeeded', hour + HOUR, 9, 10_000, true);
  await add('compaction', 'failed', hour + HOUR - 1, 1);
  await add('compaction', 'skipped', hour + 2 * HOUR, 1);
  await add('expiry', 'cancelled', hour + 2 * HOUR, 1);
  await add('compaction', 'succeeded', Date.now(), 99_600, 100_000);

  const none = { succeeded: 0, skipped: 0, failed: 0, cancelled: 0, medianMs: null, p95Ms: null };
  const expected = {
    ...{ succeeded: 4, skipped: 1, failed: 1, cancelled: 1, medianMs: 1200, p95Ms: 100_000 },
    byService: [
      { ...none, service: 'cleaning', succeeded: 3, medianMs: 1200, p95Ms: 1300 },
      { ...none, service: 'compaction', succeeded: 1, skipped: 1, failed: 1, medianMs: 1e5, p95Ms: 1e5 },
      { ...none, service: 'expiry', cancelled: 1 },
    ],
  };
  const check = async (): Promise<void> => {
    const tally = await tallies.since(from);
    expect(summaryOf(tally)).toEqual(expected);
    expect(reclaimedBytesOf(tally)).toBe(1110);
  };
  await check();

  await databaseOf(store).jobTally.create({ data: { at: new Date(hour - 40 * DAY), totals: {} } });
  // As two replicas that overlap would.
  await Promise.all([tallies.catchUp(), tallies.catchUp()]);
  await check();
  const first = await databaseOf(store).jobTally.findFirst({ orderBy: { at: 'asc' } });
  expect(first?.at).toEqual(new Date(hour - 3 * HOUR));

  await databaseOf(store).job.deleteMany({
    where: { finishedAt: { gte: new Date(hour), lte: new Date(hour + 2 * HOUR) } },
  });
  await check();
  expect(summaryOf(await tallies.since(new Date(Date.now() + HOUR)))).toEqual({ ...none, byService: [] });
});
