import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { Bucket } from '@laketender/storage/s3/bucket';
import { S3Storage } from '@laketender/storage/s3/s3-storage';
import { withFile } from '@laketender/storage/storage';
import { describe, expect, it } from 'vitest';
import { freePort } from '../../../../testing/service/free-port.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { holdingUp, startRelay, takesEffect } from '../../../../testing/storage/relay.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

const MIB = 1024 * 1024;
const FENCE = '.hoodie/.temp/1/fence';
const minio = Minio.forThisFile();
const bytes = (text) => Buffer.from(text);
const textAt = async (storage, path) => (await storage.read(path)).toString();

/** One location, reached directly and through a relay that `decide` governs. */
async function relayed(decide, { client, ...options } = {}) {
  const location = minio.newLocation();
  const { port, calls } = await startRelay(minio.port, decide);
  const through = (port) =>
    new S3Storage(
      new Bucket(BUCKET, { ...options, client: { ...minio.clientSettings(port), ...client } }),
      keyOf(location),
    );
  return { storage: through(port), direct: through(minio.port), calls, location };
}

/** Gives the first call that `picks` this fate. */
function firstTime(fate, picks = () => true) {
  let isUsed = false;
  return (call) => (!isUsed && (isUsed = picks(call)) ? fate : 'pass');
}

function staged(content, folder = scratchFolder()) {
  writeFileSync(join(folder, 'staged'), content);
  return join(folder, 'staged');
}

describe.each([
  ['a local disk', () => openWritableStorage(scratchFolder())],
  ['S3', () => openWritableStorage(minio.newLocation())],
])('%s', (_, fresh) => {
  it('lists files and folders, and takes a missing folder for empty', async () => {
    const storage = fresh();
    for (const path of ['a/file', 'a/deep/er/file', 'ab/other']) await storage.write(path, bytes('abc'));
    await storage.makeFolder('a/empty');

    const entries = (await storage.list('a')).map(({ name, isFolder }) => [name, isFolder]);
    expect(Object.fromEntries(entries)).toEqual({ deep: true, empty: true, file: false });
    expect(await storage.stat('a/file')).toMatchObject({ name: 'file', isFolder: false, size: 3 });
    expect(await storage.stat('a/empty')).toMatchObject({ isFolder: true });
    expect(await storage.within('a').listNames('deep')).toEqual(['er']);
    expect(await storage.list('a/empty')).toEqual([]);
    expect([await storage.list('missing'), await storage.stat('a/fi')]).toEqual([[], null]);
    await expect(storage.read('missing')).rejects.toMatchObject({ code: 'ENOENT' });
    await expect(storage.open('missing')).rejects.toMatchObject({ code: 'ENOENT' });
  });

  it.each(['a b+c', 'day=2024%2F01', 'é😀', '<&"\'>', '?x=1#y', '*[a]', '\u0001'])(
    'keeps the name %j as it is, behind a fence too',
    async (name) => {
      const storage = fresh();
      await storage.makeFolder(FENCE);
      await storage.fencedBy(FENCE).write(`p/${name}/${name}`, bytes(name));

      expect([await storage.listNames('p'), await storage.listNames(`p/${name}`)]).toEqual([[name], [name]]);
      expect(await textAt(storage, `p/${name}/${name}`)).toBe(name);
      await storage.fencedBy(FENCE).delete(`p/${name}/${name}`);
      expect(await storage.stat(`p/${name}/${name}`)).toBeNull();
    },
  );

  it.each([false, true])('lets one of many create a file (fenced: %s)', async (isFenced) => {
    const storage = fresh();
    await storage.makeFolder(FENCE);
    const rivals = [...'01234567'];
    const writer = isFenced ? storage.fencedBy(FENCE) : storage;

    const won = await Promise.all(rivals.map((name) => writer.create('file', bytes(name))));

    expect(rivals.filter((_, position) => won[position])).toEqual([await textAt(storage, 'file')]);
  });

  it('reads any range, and refuses one beyond the end', async () => {
    const storage = fresh();
    const content = randomBytes(3 * MIB + 7);
    await storage.write('file', content);
    await storage.write('empty', bytes(''));

    await withFile(storage, 'file', async (file) => {
      for (const offset of [content.length - 8, 0, 131_070, MIB, 5]) {
        for (const length of [0, 8, 200_000, 2 * MIB].filter((length) => offset + length <= file.size)) {
          expect((await file.read(offset, length)).equals(content.subarray(offset, offset + length))).toBe(
            true,
          );
        }
      }
      await expect(file.read(content.length - 1, 2)).rejects.toThrow(`has only ${content.length}`);
    });
    expect(await withFile(storage, 'empty', async ({ size }) => size)).toBe(0);
  });

  it('deletes only what it is asked to', async () => {
    const storage = fresh();
    for (const path of ['p/a/1', 'p/a/b/2', 'p/ab', 'p/c/3']) await storage.write(path, bytes('x'));
    await storage.makeFolder('p/empty');

    await storage.deleteFolder('p/a');
    for (const folder of ['p/c', 'p/empty', 'p/missing']) await storage.deleteFolderIfEmpty(folder);
    await storage.deleteIfUnchanged('p/ab', bytes('y'));
    await storage.delete('p/missing');
    await storage.touch('p/missing');
    expect((await storage.listNames('p')).sort()).toEqual(['ab', 'c']);

    await storage.deleteIfUnchanged('p/ab', bytes('x'));
    await storage.deleteFolder('p/c');
    expect([await storage.listNames('p'), await storage.listNames('')]).toEqual([[], ['p']]);
  });

  it.each(['deleteFolder', 'renameFence'])('changes nothing behind a fence after %s', async (remove) => {
    const storage = fresh();
    await storage.write('p/kept', bytes('old'));
    await storage.makeFolder(FENCE);
    const fenced = storage.fencedBy(FENCE).within('p');
    const staging = await fenced.openStaging();
    const file = staged('new', staging.folder);

    await storage[remove](FENCE, 'revoked');

    for (const change of [
      () => fenced.write('kept', bytes('new')),
      () => fenced.create('other', bytes('new')),
      () => fenced.moveIn(file, 'other'),
      () => fenced.delete('kept'),
      () => fenced.deleteFolder(''),
    ]) {
      await expect(change()).rejects.toMatchObject({ code: 'ENOENT' });
    }
    expect([await storage.listNames('p'), await textAt(storage, 'p/kept')]).toEqual([['kept'], 'old']);
    await staging.close();
    expect(existsSync(staging.folder)).toBe(false);
  });

  it('refuses a path that leaves the table', async () => {
    await expect(fresh().read('a/../../other')).rejects.toThrow(RefusedError);
    await expect(fresh().delete('/other')).rejects.toThrow(RefusedError);
  });
});

it('lists a folder of more than one page', async () => {
  const { storage, calls, location } = await relayed();
  const names = Array.from({ length: 1005 }, (_, position) => String(position).padStart(4, '0'));
  for (const name of names) await minio.put(`${location}/p/${name}`, bytes(''));

  expect(await storage.listNames('p')).toEqual(names);
  expect(calls).toHaveLength(2);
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
    new S3Storage(new Bucket(bucket, { client: { ...minio.clientSettings(), ...client } }), 't').read('file');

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
