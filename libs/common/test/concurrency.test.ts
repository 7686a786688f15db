import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { mapConcurrent } from '../src/concurrency.ts';

it("runs no more than the limit at once, and returns the results in the items' order", async () => {
  const running = new Set();
  let peak = 0;

  const results = await mapConcurrent(2, [9, 1, 5, 2], async (ms) => {
    peak = Math.max(peak, running.add(ms).size);
    await sleep(ms);
    running.delete(ms);
    return ms * 2;
  });

  expect([results, peak]).toEqual([[18, 2, 10, 4], 2]);
});

it('starts nothing after a failure, and throws only once the running work has ended', async () => {
  const finished = [];

  const work = mapConcurrent(2, ['slow', 'failing', 'later'], async (item) => {
    if (item === 'failing') throw new Error('failed');
    finished.push(await sleep(5, item));
  });

  await expect(work).rejects.toThrow('failed');
  expect(finished).toEqual(['slow']);
});
