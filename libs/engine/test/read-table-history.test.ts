import { readdirSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { UnreadableTimeError } from '@laketender/table-format/time-travel/user-times';
import { describe, expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { comparableRows, readRows, readText, readValues } from '../../../testing/rows.ts';
import { archiveTable, cleanTable, compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { NO_LOCK } from '../../../testing/writing.ts';

const asOf = (path, time) => readValues(path, { selection: { kind: 'snapshot', asOf: time } });
const changesOf = async (path, since, until) =>
  comparableRows(
    (await readText(path, { selection: { kind: 'changes', since, until } })).split('\n').filter(Boolean),
  );
const row = (id, ts) => ({ id, ts: BigInt(ts) });

async function since(path, time, until) {
  let range;
  const selection = { kind: 'incremental', since: time, until };
  const rows = await readValues(path, { selection, onRange: (found) => (range = found) });
  return { ids: rows.map(({ id }) => id), ...range };
}

const WITH_CHANGES = [
  'v6_cow_cdc',
  'v6_mor_backlog',
  'v6_mor_failed_write',
  'v6_mor_partial_update',
  'v8_mor_evolved',
  'v8_mor_pending',
  'v8_mor_replaced',
  'v9_cow_no_meta_fields',
  'v9_mor_change_capture',
  'v9_mor_log_compacted',
  'v9_mor_merge_into',
  'v9_mor_upgraded',
];

it.each(sampleOf(WITH_CHANGES, 3, 'changes'))('gives changes of %s that add up to its rows', async (name) => {
  const path = copyOfTable(name);
  const counts = new Map();
  const spelt = (image) => JSON.stringify({ ...image, _hoodie_is_deleted: undefined });
  const add = (image, n) => image && counts.set(spelt(image), (counts.get(spelt(image)) ?? 0) + n);
  for (const { op, before, after } of await changesOf(path, '0')) {
    expect([before !== null, after !== null]).toEqual([op !== 'i', op !== 'd']);
    add(before, -1);
    add(after, 1);
  }

  const left = [...counts].filter(([, n]) => n !== 0);
  expect(new Map(left)).toEqual(new Map((await readValues(path)).map((each) => [spelt(each), 1])));
});

it('finds in change data files what it finds by comparing slices, and needs them to be whole', async () => {
  const [path, stripped] = [copyOfTable('v6_cow_cdc'), copyOfTable('v6_cow_cdc')];
  const captureFiles = (table) =>
    readdirSync(table, { recursive: true })
      .filter((name) => name.endsWith('.cdc'))
      .map((name) => join(table, name));
  for (const file of captureFiles(stripped)) rmSync(file);
  const sorted = async (table) => (await changesOf(table, '0')).map((each) => JSON.stringify(each)).sort();

  expect(await sorted(path)).toEqual(await sorted(stripped));

  truncateSync(captureFiles(path)[0], 100);
  await expect(sorted(path)).rejects.toThrow(/\.cdc is damaged/);
});

describe.each(sampleOf([6, 8, 9], 1, 'earlier states'))('on table version %i', (version) => {
  it('reads each earlier state through a compaction and the archive, until it is cleaned', async () => {
    const table = new SyntheticTable({ version });
    const writes = [1, 2, 3, 4].map((n) => table.upsert([row('a', n), row(`k${n}`, n)]));
    const {
      receipts: [{ instant: baseInstant }],
    } = await compactTable(table.path, NO_LOCK);
    table.catchUp();
    for (const n of [5, 6, 7])
      table
        .begin(undefined, { baseInstant })
        .rows([row('a', n)])
        .commit();
    const check = async () => {
      expect(await asOf(table.path, writes[1].time)).toEqual([
        { id: 'a', ts: 2 },
        { id: 'k1', ts: 1 },
        { id: 'k2', ts: 2 },
      ]);
      expect(await asOf(table.path, '2023-12-31')).toEqual([]);
      expect((await since(table.path, writes[1].time, writes[3].time)).ids).toEqual(['a', 'k3', 'k4']);
      expect((await changesOf(table.path, writes[0].time)).length).toBe(9);
    };
    await check();
    await archiveTable(table.path, { ...NO_LOCK, keepMin: 2, keepMax: 3 });
    await check();

    await cleanTable(table.path, { ...NO_LOCK, keepVersions: 1 });
    const refusal = `were cleaned away. The oldest readable instant is ${baseInstant}.`;
    await expect(asOf(table.path, writes[1].time)).rejects.toThrow(refusal);
    await expect(since(table.path, writes[1].time)).rejects.toThrow(refusal);
    await expect(changesOf(table.path, '0')).rejects.toThrow(refusal);
    expect(await asOf(table.path, baseInstant)).toHaveLength(5);
    expect((await since(table.path, baseInstant)).ids).toEqual(['a']);
  });

  it('misses no write that completes after a later one', async () => {
    const table = new SyntheticTable({ version });
    const first = table.upsert([row('a', 1)]);
    const slow = table.begin().rows([row('slow', 1)]);
    const quick = table.upsert([row('quick', 1)]);

    const before = await since(table.path, first.time);
    expect(before).toMatchObject(
      version === 6 ? { ids: [], heldBy: slow.time } : { ids: ['quick'], heldBy: null },
    );
    if (version === 6)
      await expect(since(table.path, first.time, quick.time)).rejects.toThrow('is still pending');
    slow.commit();

    expect([...before.ids, ...(await since(table.path, before.until)).ids].sort()).toEqual(['quick', 'slow']);
  });
});

it('places a time by its offset, and names one that it cannot read', async () => {
  const table = new SyntheticTable();
  for (const n of [1, 2]) table.upsert([row('a', n)]);

  expect(await asOf(table.path, '2024-01-01T02:00:02+02:00')).toEqual([{ id: 'a', ts: 1 }]);
  expect(await asOf(table.path, '2024-01-01 00:00:03')).toEqual([{ id: 'a', ts: 2 }]);
  for (const text of ['2024-02-30', 'yesterday', '2024', '20241301000000000'])
    await expect(asOf(table.path, text)).rejects.toThrow(UnreadableTimeError);
});

it('gives the present as of the last write, on a table with archived and cleaned commits', async () => {
  const path = copyOfTable('v9_mor_archived');
  const last = (await openTable(path)).timeline.completedWrites.at(-1);

  expect(await readRows(path, { selection: { kind: 'snapshot', asOf: last.time } })).toEqual(
    await readRows(path),
  );
});
