import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { withCleanRefusals } from '@laketender/storage/clean-refusals';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { describe, expect, it, onTestFinished } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { LockError } from '../src/lock.ts';
import { encodeOwner } from '../src/owner.ts';
import { setUp } from './lock-contract.ts';

const LONG_AGO = new Date(0);

function setUpInFolder(timing = {}) {
  const folder = scratchFolder();
  const spec = { provider: 'filesystem', path: folder };
  return {
    file: join(folder, 'lock'),
    ...setUp(spec, new LocalStorage(scratchFolder()), { pollMs: 1, ...timing }),
  };
}

function ownerLike(changes) {
  return JSON.stringify({ laketender: { ...JSON.parse(encodeOwner('theirs')).laketender, ...changes } });
}

const exitedPid = () => spawnSync(process.execPath, ['-e', '']).pid;

it("is the writers' default file unless a folder is declared, and a file of our own if there are no writers", async () => {
  const table = scratchFolder();
  for (const [provider, file] of [
    ['filesystem', '.hoodie/lock'],
    ['none', '.hoodie/.laketender-lock'],
  ]) {
    const held = await setUp({ provider }, new LocalStorage(table)).lock.acquire('ours');
    expect(readFileSync(join(table, file), 'utf8')).toContain('ours');
    await held.release();
    expect(existsSync(join(table, file))).toBe(false);
  }
});

it('refuses another provider by name', () => {
  const open = () => setUp({ provider: 'etcd' }, new LocalStorage('/table'));

  expect(open).toThrow(RefusedError);
  expect(open).toThrow('etcd');
});

it("waits for a writer's lock, saying so, and takes it once it is released", async () => {
  const { lock, file, onProgress } = setUpInFolder();
  writeFileSync(file, '');
  onProgress.mockImplementation(() => rmSync(file));

  await (await lock.acquire('ours')).release();

  expect(onProgress.mock.calls).toEqual([[`Waiting for the lock ${file}, held by another writer`]]);
});

it.each(['', 'null', '{"lockCreateTime":"2020"}'])(
  "never breaks someone else's lock holding %j, however old",
  async (content) => {
    const { lock, file } = setUpInFolder({ lockTimeoutMs: 20, ownExpiryMs: 0 });
    writeFileSync(file, content);
    utimesSync(file, LONG_AGO, LONG_AGO);

    await expect(lock.acquire('ours')).rejects.toThrow(
      `waiting for the lock ${file}, held by another writer`,
    );
    expect(readFileSync(file, 'utf8')).toBe(content);
  },
);

it('in a folder of its own is no change to the table, so a refusal after it stays a refusal', async () => {
  const work = withCleanRefusals(async () => {
    await (await setUpInFolder().lock.acquire('ours')).release();
    throw new RefusedError('Refused.');
  });

  await expect(work).rejects.toThrow(RefusedError);
});

describe('a lock of ours', () => {
  const isFreed = async (changes, modified = new Date()) => {
    const { lock, file, fenceOut } = setUpInFolder({ lockTimeoutMs: 0, ownExpiryMs: 3_600_000 });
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
    const { lock, file, fenceOut } = setUpInFolder({ ownExpiryMs: 5 });
    writeFileSync(file, ownerLike({ host: 'elsewhere' }));
    utimesSync(file, new Date('2100-01-01'), new Date('2100-01-01'));

    await (await lock.acquire('ours')).release();

    expect(fenceOut).toHaveBeenCalledWith('theirs');
  });

  it('is refreshed while we hold it', async () => {
    const { lock, file } = setUpInFolder({ beatMs: 1 });
    const held = await lock.acquire('ours');
    utimesSync(file, LONG_AGO, LONG_AGO);

    await expect.poll(() => statSync(file).mtimeMs).toBeGreaterThan(0);
    await held.release();
  });

  it('that a writer has taken fails its check, and its release leaves the new one', async () => {
    const { lock, file } = setUpInFolder();
    const held = await lock.acquire('ours');
    writeFileSync(file, '');

    await expect(held.verify()).rejects.toThrow(LockError);
    await held.release();
    expect(existsSync(file)).toBe(true);
  });
});
