import { randomUUID } from 'node:crypto';
import { MetastoreClient } from '@laketender/hadoop/hive/client';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { describe, expect, it, onTestFinished } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { agentInfoOf } from '../../src/providers/hive-metastore/agent-info.ts';
import { exitedOwner, lockContract, setUp } from '../lock-contract.ts';

const { metastoreUris: uris } = sharedCluster();

const fresh = () => [
  { provider: 'hive-metastore', uris, database: 'sales', table: `t${randomUUID().slice(0, 8)}` },
  new LocalStorage(scratchFolder()),
];

/** Asks for the lock as another client, and then does nothing. */
async function request({ database, table }, client = {}) {
  const metastore = new MetastoreClient({ uris });
  onTestFinished(() => metastore.close());
  const component = [{ type: 3, level: 2, operationType: 5, dbname: database, tablename: table }];
  const { lockid, state } = await metastore.call('lock', {
    request: { component, user: 'etl', hostname: 'spark-1', ...client },
  });
  return { isAcquired: state === 1, unlock: () => metastore.call('unlock', { request: { lockid } }) };
}

describe("a metastore's lock", () => lockContract(fresh));

it("waits for a writer's lock however old it is, and keeps a writer waiting", async () => {
  const [spec, table] = fresh();
  const writer = await request(spec);
  const { lock } = setUp(spec, table, { lockTimeoutMs: 0, ownExpiryMs: 0 });
  await expect(lock.acquire('ours')).rejects.toThrow(/held by etl on spark-1 \(lock \d+\)/);
  expect(await lock.isAbandoned()).toBe(false);
  await writer.unlock();

  const held = await lock.acquire('ours');

  expect((await request(spec)).isAcquired).toBe(false);
  await held.release();
});

it('frees what a killed process of ours held or waited for, after fencing it out', async () => {
  const [spec, table] = fresh();
  const { pid, host } = exitedOwner();
  for (const token of ['holder', 'waiter'])
    await request(spec, {
      hostname: host,
      agentInfo: agentInfoOf(token).replace(` ${process.pid} `, ` ${pid} `),
    });
  const { lock, fenceOut } = setUp(spec, table);
  expect(await lock.isAbandoned()).toBe(true);

  await (await lock.acquire('ours')).release();

  expect(fenceOut.mock.calls).toEqual([['holder'], ['waiter']]);
  expect((await request(spec)).isAcquired).toBe(true);
});

it('takes the lock from a frozen holder, which then fails its check and leaves the lock alone', async () => {
  const [spec, table] = fresh();
  const frozen = await setUp(spec, table, { beatMs: 1e9 }).lock.acquire('frozen');
  const { lock, fenceOut } = setUp(spec, table, { ownExpiryMs: 0 });

  const held = await lock.acquire('ours');

  expect(fenceOut).toHaveBeenCalledWith('frozen');
  await expect(frozen.verify()).rejects.toThrow('was taken from us');
  await frozen.release();
  await held.verify();
  await held.release();
});

it('tries the next server, and names a metastore that it cannot reach', async () => {
  const [spec, table] = fresh();
  const down = `thrift://127.0.0.1:${await freePort()}`;

  await (await setUp({ ...spec, uris: `${down},${uris}` }, table).lock.acquire('ours')).release();

  await expect(setUp({ ...spec, uris: down }, table).lock.acquire('ours')).rejects.toThrow(
    `The metastore at ${down} cannot be reached`,
  );
});
