import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { all } from '../../../testing/stand-in-service.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { latestSlices } from '../src/file-system-view/file-groups.ts';
import { expressionRecords } from '../src/metadata-table/expression-index.ts';
import { indexKeys } from '../src/metadata-table/keys.ts';
import { openMaintainedIndexes } from '../src/metadata-table/maintained-indexes.ts';
import { readRanges } from '../src/metadata-table/read-indexes.ts';
import { boundsOf } from '../src/metadata-table/stored-range.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { checkWritable } from '../src/write/writable.ts';

/** A table whose expression index is a copy of its column statistics, which have the same keys and records. */
async function indexedTable(column: string) {
  const path = copyOfTable('v9_mor_backlog');
  const folder = join(path, '.hoodie/metadata');
  cpSync(join(folder, 'column_stats'), join(folder, 'expr_index_copy'), { recursive: true });
  appendFileSync(
    join(path, '.hoodie/hoodie.properties'),
    '\nhoodie.table.metadata.partitions=files,column_stats,expr_index_copy\n',
  );
  const file = join(path, '.hoodie/.index_defs/index.json');
  const stored = JSON.parse(readFileSync(file, 'utf8'));
  stored.indexDefinitions.expr_index_copy = { indexType: 'column_stats', sourceFields: [column] };
  writeFileSync(file, JSON.stringify(stored));
  const table = await openTable(path);
  const { metadata, expressions } = await openMaintainedIndexes(table);
  const slice = (await latestSlices(table)).find(({ baseFile, logFiles }) => baseFile && logFiles.length > 1);
  const rewritten = [{ inputs: [slice], outputs: [{ partition: slice.partition, fileName: 'new.parquet' }] }];
  const records = await expressionRecords(metadata, expressions[0], rewritten, await indexKeys());
  return { table, metadata, slice, records };
}

it('gives a rewritten file the union of the ranges of its inputs, and refuses to write rows', async () => {
  const { table, metadata, slice, records } = await indexedTable('ts');

  const names = [slice.baseFile, ...slice.logFiles].map(({ name }) => name);
  const bounds = (await all(readRanges(metadata, 'column_stats')))
    .filter(({ column, subject, bounds }) => column === 'ts' && names.includes(subject) && bounds)
    .flatMap(({ bounds: { min, max } }) => [min, max])
    .sort((a, b) => Number(a - b));
  expect(bounds.length).toBeGreaterThan(2);
  expect(records).toMatchObject([
    { key: (await indexKeys()).columnStats('ts', slice.partition, 'new.parquet') },
  ]);
  expect(boundsOf(records[0].ColumnStatsMetadata)).toMatchObject({ min: bounds[0], max: bounds.at(-1) });
  await expect(checkWritable(table)).rejects.toThrow('the expression index expr_index_copy');
});

it('gives it no range if an input with rows has none', async () => {
  expect((await indexedTable('unindexed')).records).toEqual([]);
});
