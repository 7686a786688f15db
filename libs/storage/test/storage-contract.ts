import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { expect, it } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { deleteContents, writeInOrder } from '../src/batches.ts';
import { storageProviderOf } from '../src/location.ts';
import { withFile } from '../src/storage.ts';
import { isVersioned } from '../src/versioned-storage.ts';

export const MIB = 1024 * 1024;
export const FENCE = '.hoodie/.temp/1/fence';
export const bytes = (text) => Buffer.from(text);
export const textAt = async (storage, path) => (await storage.read(path)).toString();

export function staged(content, folder = scratchFolder()) {
  writeFileSync(join(folder, 'staged'), content);
  return join(folder, 'staged');
}

/** Declares the tests that every storage must pass. `fresh` opens an empty location, for writing. */
export function storageContract(fresh, { takesControlCharacters = true } = {}) {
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

  it('writes files in order behind a fence, and stops at a new file that exists', async () => {
    const storage = fresh();
    await storage.write('p/taken', bytes('old'));
    await storage.makeFolder(FENCE);
    const writes = ['p/first', 'p/taken', 'p/last'].map((path) => ({
      path,
      bytes: bytes('new'),
      isNew: true,
    }));

    expect(await writeInOrder(storage.fencedBy(FENCE), writes)).toBe(1);

    expect((await storage.listNames('p')).sort()).toEqual(['first', 'taken']);
    expect(await textAt(storage, 'p/taken')).toBe('old');
  });

  it('deletes the contents of a folder behind a fence that lies in it', async () => {
    const storage = fresh();
    for (const path of ['.temp/1/p/marker', '.temp/1/marker', '.heartbeat/1', '.heartbeat/2'])
      await storage.write(`.hoodie/${path}`, bytes(''));
    await storage.makeFolder(FENCE);

    await deleteContents(storage.fencedBy(FENCE), '.hoodie/.temp/1', (name) => name === 'fence', [
      '.hoodie/.heartbeat/1',
    ]);

    expect(await storage.listNames('.hoodie/.temp/1')).toEqual(['fence']);
    expect(await storage.listNames('.hoodie/.heartbeat')).toEqual(['2']);
  });

  it.each([
    'a b+c',
    'day=2024%2F01',
    'é😀',
    '<&"\'>',
    '?x=1#y',
    '*[a]',
    ...(takesControlCharacters ? ['\u0001'] : []),
  ])('keeps the name %j as it is, behind a fence too', async (name) => {
    const storage = fresh();
    await storage.makeFolder(FENCE);
    await storage.fencedBy(FENCE).write(`p/${name}/${name}`, bytes(name));

    expect([await storage.listNames('p'), await storage.listNames(`p/${name}`)]).toEqual([[name], [name]]);
    expect(await textAt(storage, `p/${name}/${name}`)).toBe(name);
    await storage.fencedBy(FENCE).delete(`p/${name}/${name}`);
    expect(await storage.stat(`p/${name}/${name}`)).toBeNull();
  });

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

  it('moves a staged file in, and gives it back at a local path', async () => {
    const storage = fresh();
    await storage.makeFolder(FENCE);
    const fenced = storage.fencedBy(FENCE);
    const staging = await fenced.openStaging();
    const file = staged('rows', staging.folder);

    await fenced.moveIn(file, 'p/file');

    expect(existsSync(file)).toBe(false);
    expect(readFileSync(await storage.localPath('p/file', join(scratchFolder(), 'copy')), 'utf8')).toBe(
      'rows',
    );
    await staging.close();
  });

  it('writes by version if it offers the storage lock', async () => {
    const storage = fresh();
    expect(isVersioned(storage)).toBe(storageProviderOf(storage.location).locks.includes('storage'));
    if (!isVersioned(storage)) return;
    expect(await storage.readVersioned('file')).toBeNull();
    await storage.write('file', bytes('first'));
    const { version } = await storage.readVersioned('file');

    expect(await storage.replace('file', bytes('second'), version)).toBe(true);
    expect(await storage.replace('file', bytes('third'), version)).toBe(false);
    expect(await textAt(storage, 'file')).toBe('second');
  });
}
