import { readdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DamagedFileError } from '@laketender/common/errors';
import { describe, expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { parseSchema } from '../src/avro/table-schema.ts';
import { parseJavaProperties } from '../src/properties/java-properties.ts';
import { nextInstantTime, resolveClock } from '../src/table/clock.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { wallTimeOf } from '../src/timeline/instant-time.ts';

const HOUR = 3_600_000;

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
  await expect(openTable('hdfs://host/table')).rejects.toThrow('hdfs:// storage is not supported');
});

it('never reads outside the table', async () => {
  const { storage } = await openTable(copyOfTable('v6_mor_no_mdt'));
  await expect(storage.read('a/../../secret')).rejects.toThrow('outside the table');
});

it('refuses a recursive schema instead of following it', () => {
  const schema = { type: 'record', name: 'Node', fields: [{ name: 'next', type: ['null', 'Node'] }] };
  expect(() => parseSchema(JSON.stringify(schema), 'file')).toThrow('over 64 levels');
});

describe("the writers' clock", () => {
  /** A table whose files were written `hoursEast` hours east of UTC, or copied if that is null. */
  async function tableWritten(hoursEast, timezone) {
    const path = copyOfTable('v9_mor_backlog');
    const folder = join(path, '.hoodie/timeline');
    for (const name of readdirSync(folder).filter((each) => /^\d/.test(each))) {
      const at = hoursEast === null ? wallTimeOf('20261225052614500') : wallTimeOf(name) - hoursEast * HOUR;
      utimesSync(join(folder, name), new Date(at), new Date(at));
    }
    const table = await openTable(path, { timezone });
    return { table, lastWrite: wallTimeOf(table.timeline.newestTime) - (hoursEast ?? 0) * HOUR };
  }

  async function offsetOfNextInstant({ table }, now) {
    return (
      (wallTimeOf(nextInstantTime(await resolveClock(table, now), table.timeline, '', now)) - now) / HOUR
    );
  }

  it.each([0, 5.5, -8])('is inferred from the files, %d hours east of UTC', async (hours) => {
    const written = await tableWritten(hours);
    expect(await offsetOfNextInstant(written, written.lastWrite + 60_000)).toBe(hours);
  });

  it('is taken for an hour slower once summer time may have ended', async () => {
    const written = await tableWritten(2);
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(1);
  });

  it('is the slowest on earth for a copied table, but never behind the timeline', async () => {
    const written = await tableWritten(null);
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(-12);
    expect(await offsetOfNextInstant(written, written.lastWrite)).toBe(1 / HOUR);
  });

  it('follows a declared zone', async () => {
    const written = await tableWritten(9, 'Asia/Tokyo');
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(9);
  });

  it.each([
    [0, 'Asia/Tokyo'],
    [null, '-08:00'],
  ])('refuses a declared zone that the table contradicts (%s, %s)', async (hours, zone) => {
    const { table, lastWrite } = await tableWritten(hours, zone);
    await expect(resolveClock(table, lastWrite)).rejects.toThrow(`the time zone ${zone} does not fit`);
  });
});

it('refuses a schema that is a union around a record', () => {
  const record = { type: 'record', name: 'row', fields: [{ name: 'id', type: 'string' }] };
  expect(() => parseSchema(JSON.stringify(['null', record]), 'a.commit')).toThrow('it is not a record');
});
