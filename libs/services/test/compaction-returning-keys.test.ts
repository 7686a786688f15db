import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { encodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { WritersBusyError } from '@laketender/table-format/transaction/writes-in-flight';
import { describe, expect, it } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import { compactTable, diagnoseTable } from '../../../testing/services.ts';
import { intercepted, QUICK } from '../../../testing/stand-in-service.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { planFor } from '../src/compaction/plan.ts';

const SHARED = { lock: { provider: 'filesystem' }, timing: { ...QUICK, quietMs: 0, logWaitMs: 0 } };
const IMPATIENT = { ...SHARED, timing: { ...SHARED.timing, writeWaitMs: 300 } };

let last = 0;
const later = () => instantTimeOf((last = Math.max(last + 10, Date.now() + 10)));
const rowsOf = (ts, ...ids) => ids.map((id) => ({ id, ts: BigInt(ts) }));
const baseKeys = async (path) => (await readValues(path, { readOptimized: true })).map(({ id }) => id);
const snapshot = async (path, options) =>
  (await readValues(path, options)).map(({ id, ts }) => `${id}${ts}`).join(' ');
const keptBy = ({ receipts }) => receipts.flatMap(({ fileGroups }) => fileGroups.map((g) => g.returningKeys));

/** Its base file has a, b, c and d, and its log deletes a, b and c. */
async function withDeletes(version) {
  const table = new SyntheticTable({ version });
  table.upsert(rowsOf(1, 'a', 'b', 'c', 'd'));
  const { receipts } = await compactTable(table.path, { lock: { provider: 'none' } });
  let baseInstant = receipts[0].instant;
  const begin = (time = later()) => table.begin(time, { baseInstant });
  begin().deletes(['a', 'b', 'c']).commit(later());
  return {
    path: table.path,
    widen: () => (table.fields = [table.fields[0], { name: 'ts', type: 'double' }]),
    begin,
    request() {
      const path = join(table.timeline, `${later()}.deltacommit.requested`);
      writeFileSync(path, '');
      return path;
    },
    /** As a Spark writer does once it has looked its keys up. */
    announce(write, numUpdateWrites) {
      const profile = { partitionToWriteStats: { p: [{ fileId: 'group-0', numUpdateWrites }] } };
      writeFileSync(join(table.timeline, `${write.time}.deltacommit.inflight`), JSON.stringify(profile));
      return write;
    },
    forget({ time, log }) {
      for (const state of ['inflight', 'requested'])
        rmSync(join(table.timeline, `${time}.deltacommit.${state}`));
      rmSync(log, { force: true });
    },
    /** As the writer does. */
    async plan() {
      const slices = await latestSlices(await openTable(table.path));
      baseInstant = later();
      const plan = encodeCompactionPlan({ ...planFor(slices), extraMetadata: {} });
      writeFileSync(join(table.timeline, `${baseInstant}.compaction.requested`), plan);
      return baseInstant;
    },
  };
}

/** Versions 8 and 9 order their logs in the same way, so the quick form takes one of them. */
const LATER_VERSIONS = sampleOf([8, 9], 1, 'returning keys');

describe.each([...inLongForm(6), ...LATER_VERSIONS])('on table version %i', (version) => {
  it('keeps the keys that came back in the base file, and drops the others', async () => {
    const table = await withDeletes(version);
    const plan = await table.plan();
    table.begin().rows(rowsOf(2, 'a')).commit(later());
    const inFlight = table.announce(
      table
        .begin()
        .rows(rowsOf(3, 'b', 'b'))
        .deletes(['c']),
      3,
    );

    const outcome = await compactTable(table.path, { ...SHARED, pendingOnly: true });

    expect(keptBy(outcome)).toEqual([2]);
    expect(await baseKeys(table.path)).toEqual(['a', 'b', 'd']);
    expect(await snapshot(table.path)).toBe('a2 d1');
    expect(await snapshot(table.path, { selection: { kind: 'snapshot', asOf: plan } })).toBe('d1');
    inFlight.commit(later());
    expect(await snapshot(table.path)).toBe('a2 b3 d1');
    const changes = await readText(table.path, { selection: { kind: 'changes', since: '0' } });
    expect(
      changes
        .match(/(?<="op":")\w/g)
        .sort()
        .join(''),
    ).toBe('dddiiiiii');
    const { findings } = await diagnoseTable(table.path);
    expect(findings.filter(({ severity }) => severity === 'critical')).toEqual([]);

    await compactTable(table.path, SHARED);
    expect(await snapshot(table.path, { readOptimized: true })).toBe('a2 b3 d1');
  });

  it('leaves a key deleted, and then drops it, if the write that brought it back is rolled back', async () => {
    const table = await withDeletes(version);
    await table.plan();
    const failed = table.announce(table.begin().rows(rowsOf(2, 'a')), 1);
    await compactTable(table.path, { ...SHARED, pendingOnly: true });

    table.forget(failed);

    expect(await snapshot(table.path)).toBe('d1');
    await compactTable(table.path, SHARED);
    expect(await baseKeys(table.path)).toEqual(['d']);
  });

  it.each([
    ['has not looked its keys up', (table) => table.begin()],
    [
      'has not written all that it announced',
      (table) => table.announce(table.begin().rows(rowsOf(2, 'd')), 2),
    ],
  ])('commits nothing, and leaves no file, beside a write that %s', async (_, start) => {
    const table = await withDeletes(version);
    await table.plan();
    table.begin().rows(rowsOf(2, 'a')).commit(later());
    start(table);
    const files = readdirSync(join(table.path, 'p'));

    await expect(compactTable(table.path, { ...IMPATIENT, pendingOnly: true })).rejects.toThrow(
      WritersBusyError,
    );

    expect(readdirSync(join(table.path, 'p'))).toEqual(files);
    expect(await snapshot(table.path)).toBe('a2 d1');
  });

  it('steps back from its commit if a write begins without the lock, and then accounts for that write', async () => {
    const table = await withDeletes(version);
    await table.plan();
    table.announce(table.begin().rows(rowsOf(2, 'a')), 1);
    let second;
    const storage = intercepted(openWritableStorage(table.path), (change, what) => {
      if (/^moveIn .*\.log\.0_/.test(what)) second ??= table.announce(table.begin().rows(rowsOf(2, 'b')), 1);
      return change();
    });

    const outcome = await compactTable(table.path, { ...SHARED, pendingOnly: true, storage });

    expect(keptBy(outcome)).toEqual([2]);
    second.commit(later());
    expect(await snapshot(table.path)).toBe('b2 d1');
  });

  it.each([
    ['the index finds keys in logs too', { index: 'RECORD_INDEX' }],
    ['Flink writes', { writer: { engine: 'flink' } }],
  ])('waits for no write, and keeps nothing, where %s', async (_, declared) => {
    const table = await withDeletes(version);
    await table.plan();
    table.begin().rows(rowsOf(2, 'a')).commit(later());
    table.begin();

    await compactTable(table.path, { ...IMPATIENT, ...declared, pendingOnly: true });

    expect(await baseKeys(table.path)).toEqual(['d']);
  });
});

it.each(LATER_VERSIONS)(
  'keeps the new row of a write that began before the plan, on version %i',
  async (version) => {
    const table = await withDeletes(version);
    const early = table.announce(table.begin().rows(rowsOf(2, 'a')), 1);
    await table.plan();
    await expect(compactTable(table.path, { ...IMPATIENT, pendingOnly: true })).rejects.toThrow(
      WritersBusyError,
    );
    early.commit(later());
    table.begin().rows(rowsOf(3, 'b')).commit(later());

    await compactTable(table.path, { ...SHARED, pendingOnly: true });

    expect(await snapshot(table.path)).toBe('a2 b3 d1');
    expect(await baseKeys(table.path)).toEqual(['a', 'b', 'd']);
  },
);

it.each(LATER_VERSIONS)('dates a plan before the write in flight, on version %i', async (version) => {
  const table = await withDeletes(version);
  const write = table.announce(table.begin().rows(rowsOf(2, 'a')), 1);
  await expect.poll(() => instantTimeOf(Date.now()) > write.time).toBe(true);

  const { receipts } = await compactTable(table.path, SHARED);

  expect(receipts[0].instant < write.time).toBe(true);
  write.commit(later());
  expect(await snapshot(table.path)).toBe('a2 d1');
});

it.each([6, 8])('fails a write that begins in the moment of its commit, on version %i', async (version) => {
  const table = await withDeletes(version);
  const plan = await table.plan();
  let request;
  const storage = intercepted(openWritableStorage(table.path), (change, what) => {
    if (new RegExp(`^create .*/${plan}(_\\d+)?\\.commit$`).test(what)) request = table.request();
    return change();
  });

  await compactTable(table.path, { ...SHARED, pendingOnly: true, storage });

  expect(request).toMatch(/deltacommit\.requested$/);
  expect(existsSync(request)).toBe(false);
  expect(await baseKeys(table.path)).toEqual(['d']);
});

it('reads the keys of a write in flight that widens a column', async () => {
  const table = await withDeletes(9);
  await table.plan();
  table.widen();
  const write = table.announce(table.begin().rows([{ id: 'a', ts: 2.5 }]), 1);

  expect(keptBy(await compactTable(table.path, { ...SHARED, pendingOnly: true }))).toEqual([1]);

  write.commit(later());
  expect(await snapshot(table.path)).toBe('a2.5 d1');
});

it('runs no plan of its own on version 6 beside a write that may not have seen it', async () => {
  const table = await withDeletes(6);
  let unaware;
  const storage = intercepted(openWritableStorage(table.path), (change, what) => {
    if (/^create .*\.compaction\.requested$/.test(what)) unaware = table.begin();
    return change();
  });

  await expect(compactTable(table.path, { ...SHARED, storage })).rejects.toThrow('could lose its rows');

  unaware.rows(rowsOf(2, 'a')).commit();
  await compactTable(table.path, SHARED);
  expect(await snapshot(table.path, { readOptimized: true })).toBe('a2 d1');
});

it('leaves a table with a metadata table readable while its log is there and its commit is not', async () => {
  const path = copyOfTable('v8_mor_pending');
  const before = await readValues(path);
  const snapshots = [];
  const storage = intercepted(openWritableStorage(path), async (change, what) => {
    const result = await change();
    if (/^moveIn .*\.log\.0_/.test(what)) snapshots.push(await readValues(path));
    return result;
  });

  await compactTable(path, { ...SHARED, timezone: 'UTC', pendingOnly: true, storage });

  expect(snapshots).toEqual([before, before]);
});
