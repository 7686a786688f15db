import { spawnSync } from 'node:child_process';
import { expect, it, vi } from 'vitest';
import { openLock } from '../src/open-lock.ts';
import { ownerOf } from '../src/owner.ts';
import { DEFAULT_TIMING } from '../src/timing.ts';

const no = async () => false;

export const exitedOwner = () => ({ ...ownerOf('theirs'), pid: spawnSync(process.execPath, ['-e', '']).pid });

/** Opens a lock on a table that shows no writer, and returns it with the mocks of its context. */
export function setUp(spec, table, timing = {}) {
  const context = {
    timing: { ...DEFAULT_TIMING, pollMs: 5, ...timing },
    onProgress: vi.fn(),
    fenceOut: vi.fn(),
    writers: { mayIncludeFlink: no, isFlink: no, mayHoldLock: no },
  };
  return { lock: openLock(spec, table, context), ...context };
}

/** Declares the tests that every lock must pass. `fresh` returns a spec, and a table on which it is free. */
export function lockContract(fresh) {
  it('has one holder at a time, and fences out nobody who released it', async () => {
    const { lock, fenceOut } = setUp(...fresh());
    const events = [];
    await Promise.all(
      [...'abcd'].map(async (token) => {
        const held = await lock.acquire(token);
        events.push(token);
        await held.verify();
        events.push(token);
        await held.release();
      }),
    );

    expect(events.join('')).toMatch(/^((.)\2){4}$/);
    expect(fenceOut).not.toHaveBeenCalled();
  });

  it('is free for the next after one waiter has given up and another was cancelled', async () => {
    const [spec, table] = fresh();
    const { lock, onProgress } = setUp(spec, table);
    const held = await lock.acquire('holder');
    const cancel = new AbortController();
    onProgress.mockImplementation(() => cancel.abort(new Error('cancelled')));
    const impatient = setUp(spec, table, { lockTimeoutMs: 0 }).lock;

    await expect(impatient.acquire('a')).rejects.toThrow(`held by Laketender process ${process.pid}`);
    await expect(lock.acquire('b', cancel.signal)).rejects.toThrow('cancelled');
    await held.release();
    await (await impatient.acquire('c')).release();
  });

  it('stops waiting when it is cancelled', async () => {
    const { lock, onProgress } = setUp(...fresh(), { pollMs: 1e9 });
    const held = await lock.acquire('holder');
    const cancel = new AbortController();
    onProgress.mockImplementation(() => cancel.abort(new Error('cancelled')));

    await expect(lock.acquire('ours', cancel.signal)).rejects.toThrow('cancelled');
    await held.release();
  });

  it('is not abandoned while it is held, nor once it is released', async () => {
    const { lock } = setUp(...fresh());
    const held = await lock.acquire('holder');
    expect(await lock.isAbandoned()).toBe(false);

    await held.release();
    expect(await lock.isAbandoned()).toBe(false);
  });
}
