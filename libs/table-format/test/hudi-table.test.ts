import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DamagedFileError } from '@laketender/common/errors';
import { describe, expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { parseJavaProperties } from '../src/properties/java-properties.ts';
import { openTable } from '../src/table/hudi-table.ts';

describe('properties', () => {
  it('are parsed as Java does', () => {
    const text = '#c\r\n a\\:b = x\\=y\\u00e9\r\n!c\nlong:one\\\n   two\nbare\nspaced value\\\\\n';
    expect(Object.fromEntries(parseJavaProperties(Buffer.from(text)))).toEqual({
      'a:b': 'x=yé',
      long: 'onetwo',
      bare: '',
      spaced: 'value\\',
    });
  });

  it.each([
    ['missing', () => {}],
    ['empty', (file) => writeFileSync(file, '')],
    ['torn', (file) => writeFileSync(file, readFileSync(`${file}.backup`).subarray(0, 150))],
  ])('come from the backup while the file is %s', async (_, spoil) => {
    const path = copyOfTable('v9_mor_backlog');
    const file = join(path, '.hoodie/hoodie.properties');
    renameSync(file, `${file}.backup`);
    spoil(file);
    expect((await openTable(path)).config).toMatchObject({ name: 'v9_mor_backlog', version: 9 });
  });

  it('are damaged if they fail their checksum and have no backup', async () => {
    const path = copyOfTable('v9_mor_backlog');
    const file = join(path, '.hoodie/hoodie.properties');
    writeFileSync(file, `${readFileSync(file)}hoodie.table.name=other\n`);
    await expect(openTable(path)).rejects.toThrow(DamagedFileError);
  });
});

it('opens a file URL, and refuses other schemes by name', async () => {
  const path = copyOfTable('v6_mor_no_mdt');
  expect((await openTable(pathToFileURL(path).href)).storage.location).toBe(path);
  await expect(openTable('ftp://host/table')).rejects.toThrow('ftp:// storage is not supported');
});

it('never reads outside the table', async () => {
  const { storage } = await openTable(copyOfTable('v6_mor_no_mdt'));
  await expect(storage.read('a/../../secret')).rejects.toThrow('outside the table');
});
