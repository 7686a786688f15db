import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';
import { chooseSlices } from '../src/compaction/strategy.ts';

const slice = (partition, fileId, logBytes) => ({
  partition,
  fileId,
  baseFile: { size: 100 },
  logFiles: [{ size: logBytes }],
});
const BACKLOG = [
  slice('2024/9', 'a', 30),
  slice('2024/10', 'b', 10),
  slice('2024/10', 'c', 20),
  slice('2023/12', 'd', 40),
];

it.each([
  [{}, 'dacb'],
  [{ minLogBytes: 30 }, 'da'],
  [{ maxBytes: 270 }, 'da'],
  [{ maxBytes: 1 }, 'd'],
  [{ strategy: 'newest-partitions' }, 'cbad'],
  [{ strategy: 'newest-partitions', maxPartitions: 1 }, 'cb'],
  [{ strategy: 'oldest-partitions', maxPartitions: 2 }, 'da'],
  [{ partitions: ['2024/9'] }, 'a'],
])('%j chooses the file groups %s', (settings, chosen) => {
  expect(chooseSlices(BACKLOG, settings).map(({ fileId }) => fileId)).toEqual([...chosen]);
});

it('puts a small file group with a large share of logs first by log-ratio', () => {
  const backlog = [...BACKLOG, { ...slice('2023/12', 'e', 5), baseFile: { size: 5 } }];
  expect(chooseSlices(backlog, { strategy: 'log-ratio' }).map(({ fileId }) => fileId)).toEqual([...'edacb']);
});

it('works off a backlog in bounded runs', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const backlog = async () =>
    (await inspectTable(await openTable(path))).fileSlices.filter(({ logFiles }) => logFiles.length > 0);
  for (let left = (await backlog()).length; left > 0; left--) {
    await compactTable(path, { lock: { provider: 'none' }, maxBytes: 1 });
    expect(await backlog()).toHaveLength(left - 1);
  }
  expect(await readRows(path, { readOptimized: true })).toEqual(
    comparableRows(expectedLinesOf('v9_mor_backlog')),
  );
});
