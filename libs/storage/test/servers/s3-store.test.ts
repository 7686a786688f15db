import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { freePort } from '../../../../testing/service/free-port.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { holdingUp, startRelay, takesEffect } from '../../../../testing/storage/relay.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { writeInOrder } from '../../src/batches.ts';
import { ObjectStorage } from '../../src/object-store/object-storage.ts';
import { openWritableStorage } from '../../src/open-storage.ts';
import { S3Store } from '../../src/s3/s3-store.ts';
import { withFile } from '../../src/storage.ts';
import { bytes, FENCE, MIB, staged, storageContract, textAt } from '../storage-contract.ts';

const minio = Minio.forThisFile();

/** One location, reached directly and through a relay that `decide` governs. */
async function relayed(decide, { client, ...options } = {}) {
  const location = minio.newLocation();
  const { port, calls } = await startRelay(minio.port, decide);
  const through = (port) =>
    new ObjectStorage(
      new S3Store(BUCKET, { ...options, client: { ...minio.clientSettings(port), ...client } }),
      keyOf(location),
    );
  return { storage: through(port), direct: through(minio.port), calls, location };
}

/** Gives the first call that `picks` this fate. */
function firstTime(fate, picks = () => true) {
  let isUsed = false;
  return (call) => (!isUsed && (isUsed = picks(call)) ? fate : 'pass');
}

describe('S3', () => storageContract(() => openWritableStorage(minio.newLocation())));

it('lists a folder of more than one page', async () => {
  const { storage, calls, location } = await relayed();
  const names = Array.from({ length: 1005 }, (_, position) => String(position).padStart(4, '0'));
  for (const name of names) await minio.put(`${location}/p/${name}`, bytes(''));

  expect(await storage.listNames('p')).toEqual(names);
  expect(calls).toHaveLength(2);
});

it("takes the credentials that it is opened with, and not the environment's", async () => {
  const location = minio.newLocation();
  const openWith = (secretAccessKey) =>
    openWritableStorage(location, { accessKeyId: 'testkey', secretAccessKey });
  await openWith('testsecret').write('file', bytes('abc'));

  await expect(openWith('wrong').read('file')).rejects.toThrow('the store rejects the AWS credentials');
  expect(await textAt(openWritableStorage(location), 'file')).toBe('abc');
});

describe('a read', () => {
  it('of a footer fetches only the two ends of the file', async () => {
    const { storage, direct, calls } = await relayed();
    await direct.write('file', randomBytes(2 * MIB));

    await withFile(storage, 'file', async (file) => {
      await file.read(file.size - 8, 8);
      await file.read(file.size - 5000, 4992);
    });

    expect(calls.map(({ headers }) => headers.range)).toEqual(['bytes=0-131071', 'bytes=1966080-2097151']);
  });

  it.each([0, 1000, MIB, 2 * MIB + 7])(
    'of a Parquet file of %i bytes has its footer with one request',
    async (size) => {
      const { storage, direct, calls } = await relayed();
      const content = randomBytes(size);
      await direct.write('file.parquet', content);
      const footer = content.subarray(-863_000);

      await withFile(storage, 'file.parquet', async (file) => {
        expect((await file.read(file.size - footer.length, footer.length)).equals(footer)).toBe(true);
        if (size > 0) expect(calls).toHaveLength(1);
        expect((await file.read(0, file.size)).equals(content)).toBe(true);
        expect(await file.read(0, Math.min(size, 4))).toEqual(content.subarray(0, 4));
      });
    },
  );

  it('of a data file is repeated only once a listing shows another version, or none', async () => {
    const { storage, direct, calls } = await relayed();
    const path = 'p/file.parquet';
    const downloads = () => calls.filter(({ url }) => url.includes(path)).length;
    await direct.write(path, bytes('one'));
    await storage.read(path);
    await storage.list('p');
    expect([await textAt(storage, path), downloads()]).toEqual(['one', 1]);

    await direct.write(path, bytes('two'));
    await storage.list('p');
    expect(await textAt(storage, path)).toBe('two');
    await storage.write(path, bytes('own'));
    expect(await textAt(storage, path)).toBe('own');
    await direct.delete(path);
    await storage.list('p');
    await expect(storage.open(path)).rejects.toMatchObject({ code: 'ENOENT' });
  });

  it.each([
    '.hoodie/hoodie.properties',
    '.hoodie/.heartbeat/20260101000000000',
    '.hoodie/1.deltacommit.inflight',
  ])('of %s always asks the store', async (path) => {
    const { storage, direct } = await relayed();
    for (const text of ['one', 'two']) {
      await direct.write(path, bytes(text));
      expect(await textAt(storage, path)).toBe(text);
    }
  });

  it('fails if the object is replaced under it', async () => {
    const { direct } = await relayed();
    await direct.write('file', randomBytes(MIB));
    const file = await direct.open('file');
    await direct.write('file', randomBytes(MIB));

    await expect(file.read(MIB - 8, 8)).rejects.toThrow('it was replaced while we read it');
  });

  it.each([503, 'lose-answer', 'cut-body'])('is repeated after the fault %s', async (fate) => {
    const { storage, direct, calls } = await relayed(firstTime(fate));
    await direct.write('file', bytes('the whole content'));

    expect([await textAt(storage, 'file'), calls.length]).toEqual(['the whole content', 2]);
  });
});

describe('a large file', () => {
  const content = randomBytes(17 * MIB);
  const isPart = ({ url }) => url.includes('partNumber=');

  it('goes up in parts, leaves the staging folder, and comes down the same', async () => {
    const { storage, calls } = await relayed(firstTime(503, isPart));
    const [file, copy] = [staged(content), join(scratchFolder(), 'copy')];

    await storage.moveIn(file, 'file');

    expect([calls.filter(isPart).length, existsSync(file)]).toEqual([3 + 1, false]);
    expect(readFileSync(await storage.localPath('file', copy)).equals(content)).toBe(true);
  });

  it.each(['refused', 'cancelled'])('leaves no object and no parts if its upload is %s', async (how) => {
    const cancel = new AbortController();
    let openUploads;
    const { storage, location } = await relayed(async (call) => {
      if (!isPart(call) || !call.url.includes('partNumber=2')) return 'pass';
      openUploads = await minio.openUploadsOf(`${location}/file`);
      if (how === 'refused') return 403;
      cancel.abort(new Error('cancelled'));
      return 'pass';
    });

    await expect(storage.moveIn(staged(content), 'file', cancel.signal)).rejects.toThrow(
      how === 'refused' ? 'access is denied' : 'cancelled',
    );

    expect([openUploads, await minio.openUploadsOf(`${location}/file`)]).toEqual([1, 0]);
    expect(await minio.filesOf(location)).toEqual({});
  });
});

describe.each([false, true])('a create whose answer is lost (fenced: %s)', (isFenced) => {
  it.each([
    ['knows its own effect', false],
    ["does not take a rival's file of the same bytes for its own", true],
  ])('%s', async (_, hasRival) => {
    const { storage, direct } = await relayed(firstTime('lose-answer', isFenced ? takesEffect : undefined));
    await direct.makeFolder(FENCE);
    if (hasRival) await direct.write('file', bytes('same'));

    expect(await (isFenced ? storage.fencedBy(FENCE) : storage).create('file', bytes('same'))).toBe(
      !hasRival,
    );
  });
});

describe('behind a fence', () => {
  it.each([
    ['write', (fenced) => fenced.write('kept', bytes('new'))],
    ['create', (fenced) => fenced.create('other', bytes('new'))],
    ['delete', (fenced) => fenced.delete('kept')],
  ])('a %s that has passed its check is stopped by a takeover', async (_, change) => {
    const frozen = holdingUp(takesEffect);
    const { storage, direct, location } = await relayed(frozen.decide, { deleteSeconds: 3 });
    await direct.write('kept', bytes('old'));
    const before = await minio.filesOf(location);
    await direct.makeFolder(FENCE);
    const outcome = change(storage.fencedBy(FENCE)).catch((error) => error);
    await frozen.arrived;

    await direct.renameFence(FENCE, 'revoked');
    frozen.release();

    expect(await outcome).toBeInstanceOf(Error);
    await direct.deleteFolder('.hoodie/.temp/1');
    expect(await minio.filesOf(location)).toEqual(before);
  });

  const writesOf = (names) => [...names].map((path) => ({ path, bytes: bytes(path) }));

  it('writes that come together cost three requests each, and three for all', async () => {
    const { storage, direct, calls } = await relayed();
    await direct.makeFolder(FENCE);
    const fenced = storage.fencedBy(FENCE);

    await Promise.all(['abc', 'de'].map((names) => writeInOrder(fenced, writesOf(names))));

    // A slow batch checks its fence again.
    expect(calls.filter(({ method }) => method !== 'HEAD')).toHaveLength(5 * 3 + 2);
    expect(await textAt(direct, 'e')).toBe('e');
  });

  it('a takeover stops every write of a batch that has passed its check', async () => {
    const frozen = holdingUp((call) => takesEffect(call) && call.url.includes('/b?'));
    const { storage, direct, location } = await relayed(frozen.decide);
    await direct.makeFolder(FENCE);
    const outcome = writeInOrder(storage.fencedBy(FENCE), writesOf('abc')).catch((error) => error);
    await frozen.arrived;

    await direct.deleteFolder(FENCE);
    expect(await minio.openUploadsOf(`${location}/c`)).toBe(0);
    frozen.release();

    expect(await outcome).toBeInstanceOf(Error);
    expect(Object.keys(await minio.filesOf(location))).toEqual(['a']);
  });

  it('a batch that was held up ends with the write under way, if Hudi has removed its fence', async () => {
    const frozen = holdingUp(takesEffect);
    const { storage, direct, location } = await relayed(frozen.decide);
    await direct.makeFolder(FENCE);
    const outcome = writeInOrder(storage.fencedBy(FENCE), writesOf('abc')).catch((error) => error);
    await frozen.arrived;

    await minio.client.deleteObject({ Bucket: BUCKET, Key: `${keyOf(location)}/${FENCE}/` });
    await sleep(1000);
    frozen.release();

    expect(await outcome).toMatchObject({ code: 'ENOENT' });
    expect(await direct.listNames('')).toEqual(['a', '.hoodie']);
    expect(await minio.openUploadsOf(`${location}/b`)).toBe(0);
  });

  it('deletes that come together cost one request each, and three for all', async () => {
    const { storage, direct, calls, location } = await relayed();
    const names = [...'abcdefgh'];
    for (const name of names) await direct.write(name, bytes(''));
    await direct.makeFolder(FENCE);
    const fenced = storage.fencedBy(FENCE);

    await Promise.all(names.map((name) => fenced.delete(name)));

    expect([calls.length, await minio.filesOf(location)]).toEqual([names.length + 3, {}]);
  });
});

describe('a failure names the file and its cause:', () => {
  const reading = (bucket, client) =>
    new ObjectStorage(new S3Store(bucket, { client: { ...minio.clientSettings(), ...client } }), 't').read(
      'file',
    );

  it('a missing bucket', () =>
    expect(reading('absent')).rejects.toThrow('s3://absent/t/file: the bucket does not exist'));

  it('a wrong secret', () =>
    expect(
      reading(BUCKET, { credentials: { accessKeyId: 'testkey', secretAccessKey: 'no' } }),
    ).rejects.toThrow('the store rejects the AWS credentials (SignatureDoesNotMatch)'));

  it('a store that is down', async () =>
    expect(reading(BUCKET, { ...minio.clientSettings(await freePort()), maxAttempts: 1 })).rejects.toThrow(
      /cannot be reached.*Check AWS_ENDPOINT_URL/,
    ));

  it('a store that stays busy', async () => {
    const { storage, calls } = await relayed(() => 503, { client: { maxAttempts: 2 } });

    await expect(storage.read('file')).rejects.toThrow('the store answered 503 SlowDown');
    expect(calls).toHaveLength(2);
  });
});
