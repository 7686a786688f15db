import { beforeAll, describe, expect, it } from 'vitest';
import { diagnoseTable } from '../../../../testing/services.ts';
import { BUCKET, keyOf, KMS_KEY, Minio } from '../../../../testing/storage/minio.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { upload } from '../../../../testing/storage/test-store.ts';
import { copyOfTable } from '../../../../testing/tables.ts';
import { openStorage, openWritableStorage } from '../../src/open-storage.ts';
import { bytes, FENCE, textAt } from '../storage-contract.ts';

const minio = Minio.forThisFile();

/** Makes each kind of request, and returns those that the store got. */
async function callsUnder(settings, location = minio.newLocation()) {
  const { port, calls } = await startRelay(minio.port);
  const storage = openWritableStorage(location, { endpoint: `http://127.0.0.1:${port}`, ...settings });
  await storage.makeFolder(FENCE);
  await storage.write('plain', bytes('a'));
  for (const name of ['fenced', 'deleted']) await storage.fencedBy(FENCE).write(name, bytes('b'));
  await storage.fencedBy(FENCE).delete('deleted');
  expect([await textAt(storage, 'fenced'), await storage.stat('deleted')]).toEqual(['b', null]);
  return calls;
}

it('encrypts plain and fenced writes under a KMS key', async () => {
  const location = minio.newLocation();

  await callsUnder({ kmsKeyId: KMS_KEY }, location);

  for (const name of ['plain', 'fenced']) {
    const object = await minio.client.headObject({ Bucket: BUCKET, Key: keyOf(`${location}/${name}`) });
    expect(object).toMatchObject({
      ServerSideEncryption: 'aws:kms',
      SSEKMSKeyId: expect.stringContaining(KMS_KEY),
    });
  }
});

it('accepts the charge in every request, presigned ones too', async () => {
  const calls = await callsUnder({ requesterPays: 'true' });

  const silent = calls.filter(
    ({ url, headers }) => !headers['x-amz-request-payer'] && !url.includes('x-amz-request-payer=requester'),
  );
  expect([calls.length > 10, silent]).toEqual([true, []]);
});

it("signs every request with an assumed role's session", async () => {
  const calls = await callsUnder({ roleArn: 'arn:aws:iam::123456789012:role/lake', region: 'us-east-1' });

  const withOwnKey = calls.filter(({ url, headers }) =>
    `${headers.authorization} ${url}`.includes('Credential=testkey/'),
  );
  expect([calls.length > 10, withOwnKey]).toEqual([true, []]);
});

it('knows that a versioned bucket keeps deleted files, unless a lifecycle rule covers the table', async () => {
  const Bucket = 'versioned';
  await minio.client.createBucket({ Bucket });
  const keeps = (prefix) => openStorage(`s3://${Bucket}/${prefix}`).keepsDeletedFiles();
  expect(await keeps('sales/trips')).toBe(false);

  await minio.client.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: 'Enabled' } });
  expect(await keeps('sales/trips')).toBe(true);

  const Rules = [
    {
      ID: 'old',
      Status: 'Enabled',
      Filter: { Prefix: 'sales/' },
      NoncurrentVersionExpiration: { NoncurrentDays: 7 },
    },
  ];
  await minio.client.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } });
  expect([await keeps('sales/trips'), await keeps('finance/ledger')]).toEqual([false, true]);
});

describe('in a versioned bucket', () => {
  const Bucket = 'contract';
  beforeAll(async () => {
    await minio.client.createBucket({ Bucket });
    await minio.client.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: 'Enabled' } });
  });

  it('a deleted file can be created again, once', async () => {
    const storage = openWritableStorage(`s3://${Bucket}/t`);
    await storage.write('file', bytes('a'));
    await storage.delete('file');

    expect([
      await storage.listNames(''),
      await storage.create('file', bytes('b')),
      await storage.create('file', bytes('c')),
    ]).toEqual([[], true, false]);
  });

  it('the doctor says that cleaning frees nothing', async () => {
    const location = await upload(copyOfTable('v9_cow_small_files'), `s3://${Bucket}/table`);

    const { findings } = await diagnoseTable(location);

    expect(findings).toContainEqual(
      expect.objectContaining({ rule: 'deleted-files-kept', severity: 'information' }),
    );
  });
});
