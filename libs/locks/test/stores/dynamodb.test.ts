import { randomUUID } from 'node:crypto';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { AmazonLockClient, dynamoDbForThisFile, LOCK_TABLE } from '../../../../testing/storage/dynamodb.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { basePathHashesOf } from '../../src/protocols/base-path-hashes.ts';
import { LockTable } from '../../src/providers/dynamodb/lock-table.ts';
import { exitedOwner, lockContract, setUp } from '../lock-contract.ts';

const dynamoDb = dynamoDbForThisFile();
const IMPLICIT = { provider: 'dynamodb', table: LOCK_TABLE };

const fresh = () => [{ ...IMPLICIT, key: randomUUID() }, new LocalStorage(scratchFolder())];

describe('a DynamoDB lock with a key', () => lockContract(fresh));
describe("a DynamoDB lock by the table's path", () =>
  lockContract(() => [IMPLICIT, new LocalStorage(scratchFolder())]));

describe("beside Amazon's client", () => {
  const amazon = new AmazonLockClient();
  beforeAll(() => amazon.start(dynamoDb.port));
  afterAll(() => amazon.stop());

  it('waits while that holds the lock, under a key that is given or that comes from the path', async () => {
    const [explicit, table] = fresh();
    const [, withSlash] = await basePathHashesOf(table.location);
    for (const [spec, key] of [
      [explicit, explicit.key],
      [IMPLICIT, withSlash],
    ]) {
      await amazon.acquire(key);
      const { lock, onProgress } = setUp(spec, table);
      const acquiring = lock.acquire('ours');
      await expect.poll(() => onProgress.mock.calls.join()).toContain('held by another writer');

      await amazon.release(key);

      await (await acquiring).release();
    }
  });

  it('keeps that waiting for longer than our lease, and lets it in once we release', async () => {
    const [spec, table] = fresh();
    const held = await setUp(spec, table, { sessionMs: 4000, beatMs: 100 }).lock.acquire('ours');

    await expect(amazon.acquire(spec.key, { waitMs: 2000 })).rejects.toThrow('LockNotGrantedException');

    await held.release();
    await amazon.acquire(spec.key);
  });

  it('loses the lock to that when we freeze, and then fails its check and leaves the lock alone', async () => {
    const [spec, table] = fresh();
    const frozen = await setUp(spec, table, { sessionMs: 300, beatMs: 1e9 }).lock.acquire('frozen');

    await amazon.acquire(spec.key);

    await expect(frozen.verify()).rejects.toThrow('was taken from us');
    await frozen.release();
    await amazon.release(spec.key);
  });

  it('takes the lock of a dead writer once its lease has passed without a heartbeat', async () => {
    const [spec, table] = fresh();
    await amazon.acquire(spec.key, { leaseMs: 600, heartbeats: false });

    const held = await setUp(spec, table).lock.acquire('ours');

    await expect(amazon.release(spec.key)).rejects.toThrow('The lock was lost');
    await held.release();
  });
});

it('frees the lock of a killed process of ours at once', async () => {
  const [spec, table] = fresh();
  await new LockTable(spec, table.location).take(
    spec.key,
    null,
    JSON.stringify({ laketender: exitedOwner() }),
    1e9,
  );
  const { lock } = setUp(spec, table, { lockTimeoutMs: 0 });
  expect(await lock.isAbandoned()).toBe(true);

  await (await lock.acquire('ours')).release();

  expect(await lock.isAbandoned()).toBe(false);
});

it('fences out a frozen holder of ours when it takes the lock', async () => {
  const [spec, table] = fresh();
  await setUp(spec, table, { sessionMs: 50, beatMs: 1e9 }).lock.acquire('frozen');
  const { lock, fenceOut } = setUp(spec, table);

  await (await lock.acquire('ours')).release();

  expect(fenceOut.mock.calls).toEqual([['frozen']]);
});

it('does not create a missing table, in which no writer would be excluded', async () => {
  const [spec, table] = fresh();

  const acquiring = setUp({ ...spec, table: 'misspelt', region: 'eu-west-1' }, table).lock.acquire('ours');

  await expect(acquiring).rejects.toThrow('The DynamoDB table misspelt in eu-west-1 does not exist');
});
