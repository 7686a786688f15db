import { existsSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LockError } from '@laketender/locks/lock';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { expect, it, onTestFinished, vi } from 'vitest';
import { copyOfFlinkTable } from '../../../testing/flink-tables.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { lockingOf } from '../src/transaction/context.ts';

const LOCK_FILES = ['.hoodie/lock', '.hoodie/.aux/lock'];

function lockOf(table, writer = {}) {
  const options = { lock: { provider: 'filesystem' }, timing: { pollMs: 1, lockTimeoutMs: 50 }, writer };
  return lockingOf(new LocalStorage(table), options).lock;
}

/** An empty file, as Hudi's locks and heartbeats are. */
function leave(table, path, secondsAgo) {
  const file = join(table, path);
  const at = new Date(Date.now() - secondsAgo * 1000);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, '');
  utimesSync(file, at, at);
}
const held = (table) => LOCK_FILES.filter((path) => existsSync(join(table, path)));

it.each([
  ['storage shows Flink', () => copyOfFlinkTable('v8_flink_mor_upserts'), {}, LOCK_FILES],
  ['Flink is declared', () => copyOfTable('v8_mor_pending'), { engine: 'flink' }, LOCK_FILES],
  ['nothing points to Flink', () => copyOfTable('v8_mor_pending'), {}, ['.hoodie/lock']],
])('takes the files that a writer can take, where %s', async (_case, copy, writer, files) => {
  const table = copy();
  const hold = await lockOf(table, writer).acquire('ours');
  expect(held(table)).toEqual(files);
  await hold.release();
  expect(held(table)).toEqual([]);
});

it.each(LOCK_FILES)(
  'waits for a Flink job that holds %s, and keeps nothing when it gives up',
  async (path) => {
    const table = copyOfFlinkTable('v8_flink_mor_upserts');
    leave(table, path, 1);
    await expect(lockOf(table).acquire('ours')).rejects.toThrow(LockError);
    expect(held(table)).toEqual([path]);
  },
);

it.each(LOCK_FILES)('frees %s of a killed Flink job, but not while a write is alive', async (path) => {
  const table = copyOfFlinkTable('v8_flink_mor_upserts');
  const heartbeat = '.hoodie/.heartbeat/20240101000000000';
  const checksum = join(dirname(path), '.lock.crc');
  for (const file of [path, checksum]) leave(table, file, 90);
  leave(table, heartbeat, 1);
  await expect(lockOf(table).acquire('ours')).rejects.toThrow(LockError);
  leave(table, heartbeat, 130);
  await (await lockOf(table).acquire('ours')).release();
  expect(held(table)).toEqual([]);
  // Hadoop could not create the lock again beside its old checksum.
  expect(existsSync(join(table, checksum))).toBe(false);
});

it("frees a killed job's default lock while the restarted job writes under the named one", async () => {
  const table = copyOfFlinkTable('v8_flink_mor_upserts');
  const write = '.hoodie/timeline/29990101000000000.deltacommit';
  leave(table, '.hoodie/.aux/lock', 90);
  leave(table, '.hoodie/.heartbeat/29990101000000000', 1);
  leave(table, `${write}.requested`, 100);
  leave(table, `${write}.inflight`, 100);
  await expect(lockOf(table).acquire('ours')).rejects.toThrow(LockError);
  leave(table, `${write}.inflight`, 30);
  await (await lockOf(table).acquire('ours')).release();
  expect(held(table)).toEqual([]);
});

it("leaves the named lock free while it waits for Flink's default one", async () => {
  const table = copyOfFlinkTable('v8_flink_mor_upserts');
  leave(table, '.hoodie/.aux/lock', 1);
  const create = vi.spyOn(LocalStorage.prototype, 'create');
  onTestFinished(() => create.mockRestore());
  await expect(lockOf(table).acquire('ours')).rejects.toThrow(LockError);
  expect(create.mock.calls.map(([path]) => path)).toEqual(['.hoodie/.aux/lock']);
});

it("leaves an old lock file of Spark's, whose expiry we do not know", async () => {
  const table = copyOfTable('v8_mor_pending');
  leave(table, '.hoodie/lock', 600);
  await expect(lockOf(table).acquire('ours')).rejects.toThrow(LockError);
});

it('does not commit under a lock that it failed to refresh for a minute', async () => {
  const hold = await lockOf(copyOfFlinkTable('v8_flink_mor_upserts')).acquire('ours');
  await hold.verify();
  const frozen = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 60_000);
  onTestFinished(() => frozen.mockRestore());
  await expect(hold.verify()).rejects.toThrow('did not refresh the lock');
  await hold.release();
});
