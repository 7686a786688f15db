import { userInfo } from 'node:os';
import { expect, it } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { exchange } from '../../src/http-exchange.ts';
import { sourceOf } from '../../src/object-store/object-store.ts';
import { openStorage, openWritableStorage } from '../../src/open-storage.ts';
import { remoteContract } from '../remote-contract.ts';
import { bytes, FENCE, textAt } from '../storage-contract.ts';

const cluster = sharedCluster();

/** Calls WebHDFS as the cluster's superuser. */
async function call(location, method, query) {
  const path = location.replace('hdfs://lake', '');
  const answer = await fetch(
    `http://localhost:${cluster.port}/webhdfs/v1${path}?${query}&user.name=${userInfo().username}`,
    { method },
  );
  expect(answer.status).toBeLessThan(300);
  const { FileStatus, Location } = JSON.parse((await answer.text()) || '{}');
  return FileStatus ?? Location;
}

remoteContract(cluster);

it('lists a folder of more than one page', async () => {
  const storage = openWritableStorage(cluster.newLocation());
  const names = Array.from({ length: 45 }, (_, position) => `${String(position).padStart(2, '0')} +%&`);
  for (const name of names) await storage.makeFolder(`p/${name}`);

  expect(await storage.listNames('p')).toEqual(names);
});

it('reads an open file to the length that it had, and sees appended bytes when it opens it again', async () => {
  const location = cluster.newLocation();
  const storage = openWritableStorage(location);
  await storage.write('log', Buffer.alloc(200_000, 'a'));
  const before = await storage.open('log');

  const dataNode = await call(`${location}/log`, 'POST', 'op=APPEND&noredirect=true');
  await exchange(new URL(dataNode), { method: 'POST', body: sourceOf(bytes('more')) });

  const after = await storage.open('log');
  expect(String(await before.read(before.size - 4, 4))).toBe('aaaa');
  expect([before.size, after.size, String(await after.read(199_999, 5))]).toEqual([
    200_000,
    200_004,
    'amore',
  ]);
});

it("gives what a superuser makes to the table's owner, with its mode", async () => {
  const location = cluster.newLocation();
  await openWritableStorage(location, { user: 'etl' }).makeFolder('.hoodie');
  await call(`${location}/.hoodie`, 'PUT', 'op=SETPERMISSION&permission=750');
  const storage = openWritableStorage(location);
  await storage.makeFolder(FENCE);

  await storage.fencedBy(FENCE).write('new/deep/file', bytes('abc'));

  const statusOf = (path) => call(`${location}/${path}`, 'GET', 'op=GETFILESTATUS');
  for (const folder of ['new', 'new/deep', '.hoodie/.temp'])
    expect(await statusOf(folder), folder).toMatchObject({ owner: 'etl', permission: '750' });
  expect(await statusOf('new/deep/file')).toMatchObject({ owner: 'etl', permission: '640' });
});

it('acts as a proxy user where the cluster allows that, and names a refusal', async () => {
  const location = cluster.newLocation();
  const as = (proxyUser) => openWritableStorage(location, { user: 'laketender', proxyUser });

  await as('etl').write('file', bytes('abc'));

  expect(await call(`${location}/file`, 'GET', 'op=GETFILESTATUS')).toMatchObject({ owner: 'etl' });
  await expect(as('hdfs').read('file')).rejects.toThrow('laketender is not allowed to impersonate hdfs');
  await expect(openWritableStorage(location, { user: 'guest' }).delete('file')).rejects.toThrow(
    'permission denied',
  );
});

it('passes over a name node that is down or on standby', async () => {
  const location = cluster.newLocation();
  const nameNodes = [await freePort(), ...cluster.httpPorts.toReversed()]
    .map((port) => `http://127.0.0.1:${port}`)
    .join(',');

  await openWritableStorage(location, { nameNodes }).write('file', bytes('abc'));

  expect(await textAt(openStorage(location), 'file')).toBe('abc');
});

it('reaches a name node that its URL names, and says how to name one that it cannot reach', async () => {
  const location = cluster.newLocation();
  await openWritableStorage(location).write('file', bytes('abc'));
  const at = (port) => openStorage(location.replace('hdfs://lake', `webhdfs://127.0.0.1:${port}`));

  expect(await textAt(at(cluster.port), 'file')).toBe('abc');
  await expect(at(await freePort()).read('file')).rejects.toThrow(
    /cannot be reached through 127.0.0.1:\d+ .*HADOOP_CONF_DIR/,
  );
});
