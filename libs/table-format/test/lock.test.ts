import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { LockError } from '../src/lock/lock.ts';
import { openLock } from '../src/lock/open-lock.ts';
import { encodeOwner } from '../src/lock/owner.ts';
import { DEFAULT_TIMING } from '../src/lock/timing.ts';

const LONG_AGO = new Date(0);

function setUp(timing = {}) {
  const folder = scratchFolder();
  const context = {
    timing: { ...DEFAULT_TIMING, pollMs: 1, ...timing },
    onProgress: vi.fn(),
    fenceOut: vi.fn(),
  };
  const lock = openLock({ provider: 'filesystem', path: folder }, new LocalStorage(scratchFolder()), context);
  return { lock, file: join(folder, 'lock'), ...context };
}

function ownerLike(changes) {
  return JSON.stringify({ laketender: { ...JSON.parse(encodeOwner('theirs')).laketender, ...changes } });
}

const exitedPid = () => spawnSync(process.execPath, ['-e', '']).pid;

it("is the writers' default file unless a folder is declared, and a file of our own if there are no writers", async () => {
  const table = scratchFolder();
  const { timing, onProgress, fenceOut } = setUp();
  for (const [provider, file] of [
    ['filesystem', '.hoodie/lock'],
    ['none', '.hoodie/.laketender-lock'],
  ]) {
    const held = await openLock({ provider }, new LocalStorage(table), {
      timing,
      onProgress,
      fenceOut,
    }).acquire('ours');
    expect(readFileSync(join(table, file), 'utf8')).toContain('ours');
    await held.release();
    expect(existsSync(join(table, file))).toBe(false);
  }
});

it('refuses another provider by name', () => {
  const open = () => openLock({ provider: 'dynamodb' }, new LocalStorage('/table'), setUp());

  expect(open).toThrow(RefusedError);
  expect(open).toThrow('dynamodb');
});

it('has one holder at a time', async () => {
  const { lock } = setUp();
  const events = [];
  await Promise.all(
    ['a', 'b', 'c', 'd'].map(async (token) => {
      const held = await lock.acquire(token);
      events.push(token);
      await held.verify();
      events.push(token);
      await held.release();
    }),
  );

  expect(events.join('')).toMatch(/^((.)\2){4}$/);
});

it("waits for a writer's lock, saying so, and takes it once it is released", async () => {
  const { lock, file, onProgress } = setUp();
  writeFileSync(file, '');
  onProgress.mockImplementation(() => rmSync(file));

  await (await lock.acquire('ours')).release();

  expect(onProgress.mock.calls).toEqual([[`Waiting for the lock ${file}, held by another writer`]]);
});

it.each(['', 'null', '{"lockCreateTime":"2020"}'])(
  "never breaks someone else's lock holding %j, however old",
  async (content) => {
    const { lock, file } = setUp({ lockTimeoutMs: 20, ownExpiryMs: 0 });
    writeFileSync(file, content);
    utimesSync(file, LONG_AGO, LONG_AGO);

    await expect(lock.acquire('ours')).rejects.toThrow(
      `waiting for the lock ${file}, held by another writer`,
    );
    expect(readFileSync(file, 'utf8')).toBe(content);
  },
);

it('stops waiting when it is cancelled', async () => {
  const { lock, file, onProgress } = setUp({ pollMs: 1e9 });
  const cancel = new AbortController();
  writeFileSync(file, '');
  onProgress.mockImplementation(() => cancel.abort(new Error('cancelled')));

  await expect(lock.acquire('ours', cancel.signal)).rejects.toThrow('cancelled');
});

describe('a lock of ours', () => {
  const isFreed = async (changes, modified = new Date()) => {
    const { lock, file, fenceOut } = setUp({ lockTimeoutMs: 0, ownExpiryMs: 3_600_000 });
    writeFileSync(file, ownerLike(changes));
    utimesSync(file, modified, modified);
    const outcome = await lock.acquire('ours').catch((error) => error);
    if (outcome instanceof LockError) return false;
    await outcome.release();
    expect(fenceOut.mock.calls).toEqual([['theirs']]);
    return true;
  };

  it('is kept while its process lives, and freed at once when that is killed', async () => {
    const child = spawn(process.execPath, ['-e', 'process.stdin.resume()']);
    onTestFinished(() => child.kill());
    expect(await isFreed({ pid: child.pid, started: null })).toBe(false);

    child.kill('SIGKILL');
    await once(child, 'exit');
    expect(await isFreed({ pid: child.pid, started: null })).toBe(true);
  });

  it.runIf(process.platform === 'linux')('is freed at once when a later process has its number', async () => {
    expect(await isFreed({ started: '1' })).toBe(true);
  });

  it.each([{ host: 'elsewhere' }, { pidSpace: 'another container' }])(
    'from %j is freed only by its age',
    async (place) => {
      const owner = { ...place, pid: exitedPid() };

      expect(await isFreed(owner)).toBe(false);
      expect(await isFreed(owner, LONG_AGO)).toBe(true);
    },
  );

  it('is freed in the end even if a fast clock dated it', async () => {
    const { lock, file, fenceOut } = setUp({ ownExpiryMs: 5 });
    writeFileSync(file, ownerLike({ host: 'elsewhere' }));
    utimesSync(file, new Date('2100-01-01'), new Date('2100-01-01'));

    await (await lock.acquire('ours')).release();

    expect(fenceOut).toHaveBeenCalledWith('theirs');
  });

  it('is refreshed while we hold it', async () => {
    const { lock, file } = setUp({ beatMs: 1 });
    const held = await lock.acquire('ours');
    utimesSync(file, LONG_AGO, LONG_AGO);

    await expect.poll(() => statSync(file).mtimeMs).toBeGreaterThan(0);
    await held.release();
  });

  it('that a writer has taken fails its check, and its release leaves the new one', async () => {
    const { lock, file } = setUp();
    const held = await lock.acquire('ours');
    writeFileSync(file, '');

    await expect(held.verify()).rejects.toThrow(LockError);
    await held.release();
    expect(existsSync(file)).toBe(true);
  });
});
