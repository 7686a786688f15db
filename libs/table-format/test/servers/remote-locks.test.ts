import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { S3Store } from '@laketender/storage/s3/s3-store';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { freePort } from '../../../../testing/service/free-port.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { ZooKeeper } from '../../../../testing/storage/zookeeper.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { LockError } from '../../src/lock/lock.ts';
import { openLock } from '../../src/lock/open-lock.ts';
import { ownerOf } from '../../src/lock/owner.ts';
import { DEFAULT_TIMING } from '../../src/lock/timing.ts';
import { implicitLockPaths } from '../../src/lock/zookeeper-lock.ts';
import { ZooKeeperSession } from '../../src/lock/zookeeper-session.ts';

const LEASE = '.hoodie/.locks/table_lock.json';
const STORAGE = { provider: 'storage' };
const minio = Minio.forThisFile();
const zookeeper = ZooKeeper.forThisFile();

const onS3 = () => openWritableStorage(minio.newLocation());
const onDisk = () => openWritableStorage(scratchFolder());
const atNewPath = () => ({ provider: 'zookeeper', servers: zookeeper.address, path: `/${randomUUID()}/key` });
const exitedOwner = () => ({ ...ownerOf('theirs'), pid: spawnSync(process.execPath, ['-e', '']).pid });

function setUp(spec, table, timing = {}) {
  const context = {
    timing: { ...DEFAULT_TIMING, pollMs: 5, ...timing },
    onProgress: vi.fn(),
    fenceOut: vi.fn(),
  };
  return { lock: openLock(spec, table, context), ...context };
}

describe.each([
  ['the storage lock', () => [STORAGE, onS3()]],
  ['our own lock on S3', () => [{ provider: 'none' }, onS3()]],
  ['a ZooKeeper lock', () => [atNewPath(), onDisk()]],
  ['an implicit ZooKeeper lock', () => [{ provider: 'zookeeper', servers: zookeeper.address }, onS3()]],
])('%s', (_, fresh) => {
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
});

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

describe('a ZooKeeper lock', () => {
  /** Queues as Curator does. Its name sorts after ours, so that only its number can put it first. */
  async function rivalAt(path, data = Buffer.from('10.0.0.1')) {
    const session = await ZooKeeperSession.open(zookeeper.address, 60_000);
    onTestFinished(() => session.close());
    await session.makePath(path);
    await session.enqueue(`${path}/_c_zzzz-lock-`, data);
    return session;
  }

  /** A connection to the server that can fall silent. */
  async function cable() {
    const state = { isCut: false };
    const server = createServer((near) => {
      const far = connect(zookeeper.port, '127.0.0.1');
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        from.on('data', (bytes) => state.isCut || to.write(bytes));
        from.on('close', () => to.destroy()).on('error', () => to.destroy());
      }
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return Object.assign(state, { address: `127.0.0.1:${server.address().port}` });
  }

  it("waits for a writer's node, saying so", async () => {
    const spec = atNewPath();
    const writer = await rivalAt(spec.path);
    const { lock, onProgress } = setUp(spec, onDisk());
    onProgress.mockImplementation(() => writer.close());

    await (await lock.acquire('ours')).release();

    expect(onProgress.mock.calls).toEqual([
      [`Waiting for the lock zookeeper://${spec.servers}${spec.path}, held by another writer`],
    ]);
  });

  it.each([0, 1])("with an implicit path waits for the spelling %d of the table's path", async (spelling) => {
    const table = onS3();
    await rivalAt((await implicitLockPaths(table.location))[spelling]);
    const { lock } = setUp({ provider: 'zookeeper', servers: zookeeper.address }, table, {
      lockTimeoutMs: 0,
    });

    await expect(lock.acquire('ours')).rejects.toThrow('held by another writer');
  });

  it('does not wait for the session of a process of ours that has exited', async () => {
    const spec = atNewPath();
    await rivalAt(spec.path, Buffer.from(JSON.stringify({ laketender: exitedOwner() })));
    const { lock, onProgress } = setUp(spec, onDisk(), { lockTimeoutMs: 0 });

    await (await lock.acquire('ours')).release();

    expect(onProgress).not.toHaveBeenCalled();
  });

  it('is lost with its session, and its next holder fences us out', async () => {
    const [spec, table, line] = [atNewPath(), onDisk(), await cable()];
    const cutOff = await setUp({ ...spec, servers: line.address }, table, { sessionMs: 8000 }).lock.acquire(
      'cut-off',
    );
    const { lock, fenceOut } = setUp(spec, table);

    line.isCut = true;
    const held = await lock.acquire('next');
    line.isCut = false;

    expect(fenceOut.mock.calls).toEqual([['cut-off']]);
    await expect(cutOff.verify()).rejects.toThrow('was taken from us');
    await cutOff.release();
    await held.verify();
    await held.release();
  });

  it('outlives a restart of the server', async () => {
    const held = await setUp(atNewPath(), onDisk()).lock.acquire('ours');

    await zookeeper.kill();
    await zookeeper.start();

    await expect(held.verify()).resolves.toBeUndefined();
    await held.release();
  });

  it('is taken at another server if one is down, and fails by name if all are', async () => {
    const down = `127.0.0.1:${await freePort()}`;
    const at = (servers, timing) => setUp({ ...atNewPath(), servers }, onDisk(), timing).lock.acquire('ours');

    await (await at(`${down},${zookeeper.address}`)).release();
    await expect(at(down, { sessionMs: 1000 })).rejects.toThrow(`ZooKeeper at ${down} cannot be reached`);
  });
});
