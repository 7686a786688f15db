import { afterEach, describe, expect, it, vi } from 'vitest';
import { pause } from '../src/pause.ts';
import { every, pollUntil, retry } from '../src/retry.ts';

vi.mock('../src/pause.ts', { spy: true });
afterEach(() => vi.clearAllMocks());

const shouldRetry = (error) => error.message === 'busy';
const failing = (times, message = 'busy') =>
  vi.fn(async () => {
    if (times-- > 0) throw new Error(message);
    return 'done';
  });

describe('retry', () => {
  it('doubles its delay up to the maximum, and reports each failure', async () => {
    vi.spyOn(Math, 'random').mockReturnValue(0.5);
    const onRetry = vi.fn();

    const result = await retry(failing(4), { shouldRetry, backoff: { firstMs: 1, maxMs: 5 }, onRetry });

    expect([result, onRetry.mock.calls.length]).toEqual(['done', 4]);
    expect(pause.mock.calls.map(([ms]) => ms)).toEqual([1, 2, 4, 5]);
  });

  it.each([
    ['at an error that is not temporary', 'broken', {}, 1],
    ['at its last attempt', 'busy', { maxAttempts: 3 }, 3],
    ['after its timeout', 'busy', { timeoutMs: -1 }, 1],
  ])('gives up %s', async (_, message, limits, attempts) => {
    const work = failing(9, message);

    await expect(retry(work, { shouldRetry, ...limits })).rejects.toThrow(message);
    expect(work).toHaveBeenCalledTimes(attempts);
  });

  it('is cancelled in a delay, but keeps the result of an attempt that succeeded', async () => {
    const options = { shouldRetry, backoff: every(1e6), signal: AbortSignal.abort(new Error('cancelled')) };

    await expect(retry(failing(1), options)).rejects.toThrow('cancelled');
    await expect(retry(failing(0), options)).resolves.toBe('done');
  });
});

it('pollUntil says whether the condition came to hold in time', async () => {
  let calls = 0;

  expect(await pollUntil(() => ++calls === 3, { backoff: every(1) })).toBe(true);
  expect(await pollUntil(() => false, { backoff: every(1), timeoutMs: 5 })).toBe(false);
});
