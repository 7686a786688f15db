import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openStorage } from '@laketender/storage/open-storage';
import { withFile } from '@laketender/storage/storage';
import { chunksOf } from '@laketender/table-format/parquet/check-pages';
import { readFileLayout } from '@laketender/table-format/parquet/thrift';
import { describe, expect, it } from 'vitest';
import { ask } from '../../../../testing/queries.ts';
import { Minio } from '../../../../testing/storage/minio.ts';
import { sortedRow, sortedTable, upsert, withTraffic } from '../../../../testing/storage/sorted-table.ts';
import { builtOnce } from '../../../../testing/tables.ts';

const ROWS = 80_000;
const minio = Minio.forThisFile();
const copyOfSorted = builtOnce(() => sortedTable(ROWS));
const stored = Array.from({ length: ROWS }, (_, id) => sortedRow(id));
// Two updates move rows into and out of day 40, and a third comes too late.
const updates = [
  { ...sortedRow(5), ts: 2, day: 40 },
  { ...sortedRow(40_005), ts: 2, day: 0 },
  { ...sortedRow(70_000), ts: 0, day: 40 },
];
const sumOf = (rows, of) => rows.reduce((sum, row) => sum + of(row), 0);

function newestBaseFile(folder) {
  const timeOf = (name) => name.split('_').at(-1);
  const names = readdirSync(folder).filter((name) => name.endsWith('.parquet'));
  const name = names.sort((a, b) => timeOf(a).localeCompare(timeOf(b))).at(-1);
  return { name, bytes: readFileSync(join(folder, name)) };
}

describe.each([
  ['without logs', [], stored],
  ['with a log', updates, stored.with(5, updates[0]).with(40_005, updates[1])],
])('a table on S3 %s', (_, written, rows) => {
  let table;
  async function shareRead(sql, source = {}) {
    table ??= copyOfSorted().then(async (folder) => {
      if (written.length > 0) await upsert(folder, written);
      return { location: await minio.upload(folder), size: newestBaseFile(folder).bytes.length };
    });
    const { location, size } = await table;
    const { result, bytes } = await withTraffic(minio, () => ask(sql, { t: { location, ...source } }));
    return { rows: result.rows, share: bytes / size };
  }
  const payloadsOf = (...days) =>
    rows.filter(({ day }) => days.includes(day)).map(({ payload }) => [payload]);

  it('gives the chunks of the named columns alone', async () => {
    const read = await shareRead('SELECT count(*), sum(amount)::INT, sum(place.zone)::INT FROM t');

    expect(read.rows).toEqual([
      [ROWS, sumOf(rows, (row) => row.amount), sumOf(rows, (row) => row.place.zone)],
    ]);
    expect(read.share).toBeLessThan(0.2);
  });

  it('gives next to nothing for a count', async () => {
    const read = await shareRead('SELECT count(*) FROM t');

    expect([read.rows, read.share < 0.2]).toEqual([[[ROWS]], true]);
  });

  it.each([
    ['day = 40', [40], 0.4],
    ['day IN (0, 79)', [0, 79], 0.6],
    ['day = 500', [], 0.2],
  ])('gives only the row groups that can have %s', async (filter, days, maxShare) => {
    const read = await shareRead(`SELECT payload FROM t WHERE ${filter} ORDER BY id`);

    expect(read.rows).toEqual(payloadsOf(...days));
    expect(read.share).toBeLessThan(maxShare);
  });

  it('gives its first row group for a preview', async () => {
    const read = await shareRead('SELECT id, payload FROM t LIMIT 20');

    expect(read.rows).toEqual(read.rows.map(([id]) => [id, rows[id].payload]));
    expect([read.rows.length, read.share < 0.4]).toEqual([20, true]);
  });

  it("gives the columns that a view's filter and masks read, and no hidden one", async () => {
    const view = {
      columns: ['id', 'amount', 'payload'],
      filter: 'PLACE.zone = 3 AND ts > 0',
      masks: { amount: { sql: 'day + 1' } },
    };
    const guard = { masks: { payload: 'redact' }, view, hashKey: '' };

    const read = await shareRead('SELECT sum(amount)::INT, count(payload) FROM t', { guard, isSecret: true });

    expect(read.rows).toEqual([[sumOf(rows, ({ place, day }) => (place.zone === 3 ? day + 1 : 0)), 0]]);
    expect(read.share).toBeLessThan(0.2);
  });
});

it('fails on a damaged chunk that a query reads, and on no other', async () => {
  const folder = await copyOfSorted();
  const location = await minio.upload(folder);
  const { name, bytes } = newestBaseFile(folder);
  const layout = await withFile(openStorage(folder), name, readFileLayout);
  const { offset, length } = chunksOf(layout, (place) => place.name === 'payload').at(-1);
  bytes[offset + length - 20] ^= 1;
  await minio.put(`${location}/${name}`, bytes);
  const lengthOfDay = (day) =>
    ask(`SELECT max(length(payload)) FROM t WHERE day = ${day}`, { t: { location } });

  await expect(lengthOfDay(79)).rejects.toThrow(/fails its checksum/);
  expect((await lengthOfDay(0)).rows).toEqual([[200]]);
});

it('lets a write find its keys without the other columns', async () => {
  const folder = await copyOfSorted();
  const location = await minio.upload(folder);

  const { bytes } = await withTraffic(minio, () => upsert(location, [updates[0]]));

  expect(bytes).toBeLessThan(newestBaseFile(folder).bytes.length * 0.3);
  const { rows } = await ask('SELECT count(*), max(ts) FROM t', { t: { location } });
  expect(rows).toEqual([[ROWS, 2]]);
});
