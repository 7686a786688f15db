import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { caseOf, copyOfTable, expectedLinesOf, TABLES } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };
const REFUSED = ['v6_mor_failed_write'];
const SERVED = TABLES.filter(
  (name) => name.includes('_mor_') && !caseOf(name).refused && !REFUSED.includes(name),
);

it.each(sampleOf(SERVED, 8, 'compacted tables'))('folds every log of %s and keeps its rows', async (name) => {
  const path = copyOfTable(name);
  const expected = comparableRows(expectedLinesOf(name));

  const { receipts } = await compactTable(path, NO_LOCK);

  const { fileSlices, timeline } = await inspectTable(await openTable(path));
  expect(fileSlices.flatMap((slice) => slice.logFiles)).toEqual([]);
  expect(timeline.filter(({ action }) => action === 'compaction')).toEqual([]);
  expect(receipts.length > 0).toBe(caseOf(name).latestFileSlices.some((slice) => slice.logFiles.length > 0));
  expect(await readRows(path, { readOptimized: true })).toEqual(expected);
  expect(await compactTable(path, NO_LOCK)).toMatchObject({ status: 'nothing-to-do' });
});

it('gives buckets that share a file id across partitions different file names', async () => {
  const path = copyOfTable('v9_mor_bucket');

  await compactTable(path, NO_LOCK);

  const { fileSlices } = await inspectTable(await openTable(path));
  expect(new Set(fileSlices.map(({ fileId }) => fileId)).size).toBeLessThan(fileSlices.length);
  expect(new Set(fileSlices.map(({ baseFile }) => baseFile)).size).toBe(fileSlices.length);
});

it("writes a small file that is no larger than Hudi's", async () => {
  const path = copyOfTable('v9_mor_merge_into');
  const sizes = async () =>
    (await inspectTable(await openTable(path))).fileSlices.map(({ baseBytes }) => baseBytes);
  const before = await sizes();
  await compactTable(path, NO_LOCK);
  expect(Math.max(...(await sizes()))).toBeLessThan(Math.min(...before) * 1.05);
});
