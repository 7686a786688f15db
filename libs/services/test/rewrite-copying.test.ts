import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError } from '@laketender/common/errors';
import { BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import { parquetMetadata } from 'hyparquet';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { shrinkLimits, watchRewrites } from '../../../testing/rewrite-paths.ts';
import { readValues } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { filesOf } from '../../../testing/tables.ts';

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC' };
const FIELDS = [...ID_AND_TS, { name: 'note', type: 'string' }, { name: 'kind', type: 'string' }];

afterEach(() => void vi.restoreAllMocks());

const rowsOf = (first, count, ts) =>
  Array.from({ length: count }, (_, i) => first + i).map((n) => ({
    id: `k${1_000_000 + n}`,
    ts,
    note: `note ${(n * 7919) % 100_003} of version ${ts}`,
    kind: `kind ${n % 3}`,
  }));

/** A file's row groups, each with its number of rows and the stored bytes of each column. */
function rowGroupsOf(table, name) {
  const path = join(table.path, table.partition, name);
  const file = readFileSync(path);
  return parquetMetadata(new Uint8Array(file).buffer).row_groups.map(({ num_rows, columns }) => {
    const chunks = columns.map(({ meta_data: chunk }) => {
      const offset = Number(chunk.dictionary_page_offset ?? chunk.data_page_offset);
      const end = offset + Number(chunk.total_compressed_size);
      return [chunk.path_in_schema[0], { end, bytes: file.toString('base64', offset, end) }];
    });
    return { path, rows: Number(num_rows), ...Object.fromEntries(chunks) };
  });
}

async function compacted(table) {
  const { receipts } = await compactTable(table.path, ALONE);
  table.catchUp();
  return receipts[0].fileGroups.map(({ baseFile }) => rowGroupsOf(table, baseFile));
}

async function expectRows(table, ...versions) {
  const newest = new Map(versions.flat().map((row) => [row.id, { ...row, ts: Number(row.ts) }]));
  expect(await readValues(table.path, { readOptimized: true })).toEqual([...newest.values()]);
}

describe('a compaction', () => {
  async function tableOf(count, maxRows) {
    shrinkLimits({ maxRows });
    const table = new SyntheticTable({ fields: FIELDS });
    table.upsert(rowsOf(0, count, 1n));
    const [groups] = await compacted(table);
    return { table, groups };
  }

  // From 40,000 rows, the keys are inflated once and the columns are moved on other threads.
  it.each([400, 48_000])(
    'of %i rows rewrites only the row groups that its updates fall on',
    async (count) => {
      const { table, groups } = await tableOf(count, count / 4);
      const updates = rowsOf(count - 10, 12, 2n);
      table.upsert(updates);
      const watch = watchRewrites();

      const [after] = await compacted(table);

      expect(groups.map(({ rows }) => (rows * 16) / count)).toEqual([4, 4, 4, 1, 1, 1, 1]);
      const copied = watch.moves()[0].files[0].groups.filter(({ isIntact }) => isIntact);
      expect(copied.at(-1).end).toBe((count * 15) / 16);
      expect(after[0].note.bytes).toBe(groups[0].note.bytes);
      expect(after[0]._hoodie_file_name.bytes).not.toBe(groups[0]._hoodie_file_name.bytes);
      await expectRows(table, rowsOf(0, count, 1n), updates);
    },
  );

  it.each([
    ['keeps its bloom filter, with the new keys', [], true],
    ['builds its bloom filter anew after a delete', ['k1000000'], false],
  ])('of a large file %s', async (_, deleted, keepsFirst) => {
    const { table } = await tableOf(40_000, 10_000);
    table
      .begin()
      .rows(rowsOf(40_000, 5, 2n))
      .deletes(deleted)
      .commit();

    const [[{ path }]] = await compacted(table);

    const entries = parquetMetadata(new Uint8Array(readFileSync(path)).buffer).key_value_metadata;
    const footer = new Map(entries.map(({ key, value }) => [key, value]));
    const [filter] = BloomFilter.inFooter(footer);
    expect(rowsOf(1, 40_004, 1n).filter(({ id }) => !filter.mightContain(id))).toEqual([]);
    expect(filter.mightContain('k1000000')).toBe(keepsFirst);
    expect(footer.get('hoodie_min_record_key')).toBe(keepsFirst ? 'k1000000' : 'k1000001');
    expect(footer.get('hoodie_max_record_key')).toBe('k1040004');
  });

  it('does not leave more and more small row groups behind a stream of inserts', async () => {
    const { table } = await tableOf(100, 96);
    let groups;
    for (let first = 100; first < 300; first += 20) {
      table.upsert(rowsOf(first, 20, 1n));
      [groups] = await compacted(table);
    }

    expect(groups.length).toBeLessThanOrEqual(8);
    await expectRows(table, rowsOf(0, 300, 1n));
  });

  it.each([400, ...inLongForm(48_000)])('of %i rows does not copy a damaged page', async (count) => {
    const { table, groups } = await tableOf(count, count / 4);
    const [{ path, note }] = groups;
    const file = readFileSync(path);
    file[note.end - 20] ^= 1;
    writeFileSync(path, file);
    table.upsert(rowsOf(count, 1, 2n));
    const before = Object.keys(filesOf(table.path));

    const failure = compactTable(table.path, ALONE);

    await expect(failure).rejects.toThrow(DamagedFileError);
    await expect(failure).rejects.toThrow(`${path} is damaged`);
    expect(Object.keys(filesOf(table.path))).toEqual(before);
  });

  it('stops at text in a log that is not UTF-8', async () => {
    const table = new SyntheticTable({ fields: FIELDS });
    const { log } = table.upsert(rowsOf(0, 3, 1n));
    const bytes = readFileSync(log);
    bytes[bytes.indexOf('kind 1')] = 0xff;
    writeFileSync(log, bytes);

    await expect(compactTable(table.path, ALONE)).rejects.toThrow(/column kind .*not valid UTF-8/);
  });
});

it('an unsorted clustering copies large row groups, and joins the pages of small ones', async () => {
  const table = new SyntheticTable({ fields: FIELDS });
  const sizes = [600, 50, 50, 50];
  for (const [i, count] of sizes.entries())
    table
      .begin(undefined, { fileId: `group-${i}` })
      .rows(rowsOf(i * 1000, count, 1n))
      .commit();
  const inputs = (await compacted(table)).flat().sort((a, b) => a.path.localeCompare(b.path));
  shrinkLimits({ maxRows: 900 });

  const { receipts } = await clusterTable(table.path, ALONE);

  const groups = rowGroupsOf(table, receipts[0].groups[0].baseFiles[0]).sort((a, b) => b.rows - a.rows);
  const bytesOf = ({ bytes }) => Buffer.from(bytes, 'base64');
  expect(groups.map(({ rows }) => rows)).toEqual([600, 150]);
  expect([groups[0].note.bytes, groups[0].kind.bytes]).toEqual([inputs[0].note.bytes, inputs[0].kind.bytes]);
  for (const { note } of inputs.slice(1)) expect(bytesOf(groups[1].note).includes(bytesOf(note))).toBe(true);
  await expectRows(table, ...sizes.map((count, i) => rowsOf(i * 1000, count, 1n)));
});

it('keeps a dictionary for long values that repeat, also where those of all files exceed the usual limit', async () => {
  const table = new SyntheticTable({ fields: FIELDS });
  const rows = [0, 1].map((file) =>
    rowsOf(file * 1000, 60, 1n).map((row, i) => ({ ...row, note: `${file} ${i % 3} `.repeat(50_000) })),
  );
  for (const [i, own] of rows.entries())
    table
      .begin(undefined, { fileId: `group-${i}` })
      .rows(own)
      .commit();
  await compacted(table);
  const watch = watchRewrites();

  await clusterTable(table.path, { ...ALONE, sortBy: ['kind'] });

  const { uncompressedSize } = watch.files()[0].columns.find(({ name }) => name === 'note');
  expect(uncompressedSize).toBeLessThan(7 * 200_000);
  await expectRows(table, ...rows);
});
