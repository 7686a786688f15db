import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { describe, expect, it, onTestFinished } from 'vitest';
import { freePort } from '../../../../testing/service/free-port.ts';
import { Minio } from '../../../../testing/storage/minio.ts';
import { ZooKeeper } from '../../../../testing/storage/zookeeper.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { implicitLockPaths } from '../../src/providers/zookeeper/open.ts';
import { ZooKeeperSession } from '../../src/providers/zookeeper/session.ts';
import { exitedOwner, lockContract, setUp } from '../lock-contract.ts';

const minio = Minio.forThisFile();
const zookeeper = ZooKeeper.forThisFile();

const onS3 = () => openWritableStorage(minio.newLocation());
const onDisk = () => openWritableStorage(scratchFolder());
const atNewPath = () => ({ provider: 'zookeeper', servers: zookeeper.address, path: `/${randomUUID()}/key` });

describe.each([
  ['a ZooKeeper lock', () => [atNewPath(), onDisk()]],
  ['an implicit ZooKeeper lock', () => [{ provider: 'zookeeper', servers: zookeeper.address }, onS3()]],
])('%s', (_, fresh) => lockContract(fresh));

describe('a ZooKeeper lock', () => {
  /** Queues as Curator does. Its name sorts after ours, so that only its number can put it first. */
  async function rivalAt(path, data = Buffer.from('10.0.0.1')) {
    const session = new ZooKeeperSession({ servers: zookeeper.address }, 60_000);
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
