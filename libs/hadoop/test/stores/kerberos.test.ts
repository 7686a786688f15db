import { openWritableStorage } from '@laketender/storage/open-storage';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { failOver, newHdfsLocation, PRINCIPAL, startHadoop } from '../../../../testing/hadoop/hadoop.ts';
import { MetastoreClient } from '../../src/hive/client.ts';
import { negotiateWith } from '../../src/kerberos/security-context.ts';

let cluster;

beforeAll(async () => {
  const { address, stop } = await startHadoop({ hasKerberos: true });
  cluster = address;
  Object.assign(process.env, address.variables);
  return stop;
});

/** Calls whichever name node is active, with a Kerberos ticket. */
async function call(method, pathAndQuery) {
  for (const port of cluster.httpPorts) {
    const headers = { authorization: await negotiateWith('localhost') };
    const answer = await fetch(`http://localhost:${port}/webhdfs/v1${pathAndQuery}`, { method, headers });
    if (answer.ok) return JSON.parse((await answer.text()) || '{}');
  }
  throw new Error(`No name node took ${pathAndQuery}.`);
}

const ownerOf = async (file) =>
  (await call('GET', `${file.replace('hdfs://lake', '')}?op=GETFILESTATUS`)).FileStatus.owner;

describe('HDFS with Kerberos', () => {
  it.each([
    [{}, 'laketender'],
    [{ proxyUser: 'etl' }, 'etl'],
  ])('is written with the settings %j as %s', async (settings, owner) => {
    const location = newHdfsLocation();
    const storage = openWritableStorage(location, settings);

    await storage.write('file', Buffer.from('abc'));

    expect([String(await storage.read('file')), await ownerOf(`${location}/file`)]).toEqual(['abc', owner]);
  });

  it('is reached by a delegation token, until that is cancelled', async () => {
    const location = newHdfsLocation();
    const { urlString: delegationToken } = (await call('GET', '/?op=GETDELEGATIONTOKEN&doas=etl')).Token;
    const storage = openWritableStorage(location, { delegationToken });
    await storage.write('file', Buffer.from('abc'));
    expect(await ownerOf(`${location}/file`)).toBe('etl');

    await call('PUT', `/?op=CANCELDELEGATIONTOKEN&doas=etl&token=${delegationToken}`);

    const error = await storage.read('file').catch((failure) => failure);
    expect(error.message).toMatch(/InvalidToken/);
    expect(error.message).not.toContain(delegationToken);
  });

  it('goes on across a failover, behind its fence', async () => {
    const storage = openWritableStorage(newHdfsLocation(), {});
    await storage.makeFolder('fence');
    await storage.fencedBy('fence').write('before', Buffer.from('1'));

    await failOver(cluster);

    await storage.fencedBy('fence').write('after', Buffer.from('2'));
    expect([String(await storage.read('before')), String(await storage.read('after'))]).toEqual(['1', '2']);
  });

  it('names a service for which there is no ticket', async () => {
    const storage = openWritableStorage(newHdfsLocation(), {
      nameNodes: `http://127.0.0.1:${cluster.httpPorts[0]}`,
    });

    await expect(storage.list('')).rejects.toThrow(
      /Kerberos cannot authenticate us to HTTP@127.0.0.1: .*not found in Kerberos database/,
    );
  });
});

describe('a metastore with Kerberos', () => {
  function clientAs(principal) {
    const client = new MetastoreClient({ uris: cluster.kerberosUris, principal });
    onTestFinished(() => client.close());
    return client;
  }

  it('answers through an encrypted connection', async () => {
    const client = clientAs(PRINCIPAL.replace('localhost', '_HOST'));

    await client.callUnless('AlreadyExists', 'create_database', { database: { name: 'sales' } });

    expect(await client.call('get_all_databases', {})).toEqual(['default', 'sales']);
  });

  it('says so if its principal is missing or wrong', async () => {
    await expect(clientAs(undefined).call('get_all_databases', {})).rejects.toThrow(
      'give its Kerberos principal',
    );
    await expect(clientAs('hive/_HOST@LAKE.TEST').call('get_all_databases', {})).rejects.toThrow(
      'Kerberos cannot authenticate us to hive/localhost@LAKE.TEST',
    );
  });
});
