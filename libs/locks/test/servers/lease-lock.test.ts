import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { S3Store } from '@laketender/storage/s3/s3-store';
import { describe, expect, it } from 'vitest';
import { eventually } from '../../../../testing/service/program.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { LockError } from '../../src/lock.ts';
import { exitedOwner, lockContract, setUp } from '../lock-contract.ts';

const LEASE = '.hoodie/.locks/table_lock.json';
const STORAGE = { provider: 'storage' };
const minio = Minio.forThisFile();
const onS3 = () => openWritableStorage(minio.newLocation());

describe.each(['storage', 'none'])('the lock %s on S3', (provider) =>
  lockContract(() => [{ provider }, onS3()]),
);

describe('the storage lock', () => {
  const leaseOf = async (table) => JSON.parse(await table.read(LEASE));
  const putLease = (table, lease) => table.write(LEASE, Buffer.from(JSON.stringify(lease)));
  const later = () => Date.now() + 3_600_000;
  const runOut = () => ({ expired: false, validUntil: Date.now() - 501, owner: 'writer' });

  it.each([
    ['released', true, () => ({ expired: true, validUntil: later(), owner: 'writer' })],
    ['run out and silent', true, runOut],
    ['run out as soon as written, as with Hudi 1.0.2', false, runOut, { hudiExpiryMs: 120_000 }],
    ['valid, however silent', false, () => ({ expired: false, validUntil: later(), owner: 'writer' })],
  ])(
    "treats a writer's lease that is %s as free: %s",
    async (_, isFree, lease, timing = { hudiExpiryMs: 0 }) => {
      const table = onS3();
      await putLease(table, lease());
      const { lock } = setUp(STORAGE, table, { lockTimeoutMs: 0, ownExpiryMs: 0, ...timing });

      const outcome = await lock.acquire('ours').catch((error) => error);

      expect([outcome instanceof LockError, (await leaseOf(table)).owner]).toEqual([
        !isFree,
        isFree ? 'ours' : 'writer',
      ]);
      await outcome.release?.();
    },
  );

  it('is renewed while we hold it, and marked expired on release', async () => {
    const table = onS3();
    const held = await setUp(STORAGE, table, { beatMs: 5 }).lock.acquire('ours');
    const { validUntil } = await leaseOf(table);

    await eventually(async () => expect((await leaseOf(table)).validUntil).toBeGreaterThan(validUntil));
    await held.release();

    expect(await leaseOf(table)).toMatchObject({ expired: true, owner: 'ours' });
  });

  it('is taken at once from a process of ours that has exited, which is fenced out', async () => {
    const table = onS3();
    await putLease(table, {
      expired: false,
      validUntil: later(),
      owner: 'theirs',
      laketender: exitedOwner(),
    });
    const { lock, fenceOut } = setUp(STORAGE, table, { lockTimeoutMs: 0 });

    await (await lock.acquire('ours')).release();

    expect(fenceOut.mock.calls).toEqual([['theirs']]);
  });

  it('fences out a frozen holder of ours, though a writer has held the lock since', async () => {
    const table = onS3();
    const { lock, fenceOut } = setUp(STORAGE, table, { beatMs: 1e9 });
    const frozen = await lock.acquire('frozen');
    await putLease(table, { expired: true, validUntil: later(), owner: 'writer' });

    const held = await lock.acquire('next');

    expect(fenceOut.mock.calls).toEqual([['frozen']]);
    await expect(frozen.verify()).rejects.toThrow('was taken from us');
    await frozen.release();
    await held.verify();
    await held.release();
  });

  it.each(['', 'null', '{"owner":"writer"}'])('is left alone if it holds %j', async (content) => {
    const table = onS3();
    await table.write(LEASE, Buffer.from(content));

    await expect(setUp(STORAGE, table).lock.acquire('ours')).rejects.toThrow(table.describe(LEASE));
    expect(String(await table.read(LEASE))).toBe(content);
  });

  it.each(['if-none-match', 'if-match'])('is not trusted on a store that ignores %s', async (header) => {
    const store = new S3Store(BUCKET, { client: minio.clientSettings() });
    const drop = (next) => (call) => (delete call.request.headers[header], next(call));
    (await store.bucket.connect()).client.middlewareStack.add(drop, { step: 'build' });
    const table = new ObjectStorage(store, keyOf(minio.newLocation()));

    await expect(setUp(STORAGE, table).lock.acquire('ours')).rejects.toThrow(
      'ignores the conditions of writes',
    );
    expect(await leaseOf(table)).toMatchObject({ expired: true });
  });

  it('is taken and released though the answer to every other write is lost', async () => {
    let writes = 0;
    const { port } = await startRelay(minio.port, ({ method }) =>
      method === 'PUT' && writes++ % 2 === 0 ? 'lose-answer' : 'pass',
    );
    const table = new ObjectStorage(
      new S3Store(BUCKET, { client: minio.clientSettings(port) }),
      keyOf(minio.newLocation()),
    );

    const held = await setUp(STORAGE, table, { lockTimeoutMs: 0 }).lock.acquire('ours');
    await held.verify();
    await held.release();

    expect(await leaseOf(table)).toMatchObject({ expired: true, owner: 'ours' });
  });
});
