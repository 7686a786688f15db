import { rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError } from '@laketender/common/errors';
import { withFile } from '@laketender/storage/storage';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import {
  appendLogsAsOnHdfs,
  copyOfFlinkTable,
  FLINK_TABLES,
  flinkRowsOf,
  readAsFlink,
  valuesOf,
} from '../../../testing/flink-tables.ts';
import { sampleOf } from '../../../testing/proof/form.ts';
import { ask } from '../../../testing/queries.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  diagnoseTable,
  maintainMetadata,
  rollBackTable,
} from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC', timing: { ownExpiryMs: 0 } };
const WITH_CHANGES = FLINK_TABLES.filter((name) => /changelog|cdc/.test(name));

it.each(sampleOf(FLINK_TABLES, 2, 'tables of Flink'))(
  'reads %s as Flink does, before and after each service',
  async (name) => {
    const path = copyOfFlinkTable(name);
    const expected = flinkRowsOf(name);
    expect(await readAsFlink(path)).toEqual(expected);
    expect((await ask('SELECT id FROM t ORDER BY id', { t: { location: path } })).rows.flat()).toEqual(
      expected.map(({ id }) => id),
    );

    if (name.includes('_append')) {
      expect(await clusterTable(path, { ...ALONE, force: true, sortBy: ['id'] })).toMatchObject({
        status: 'done',
      });
    } else if (name.includes('_mor_')) {
      expect(await compactTable(path, ALONE)).toMatchObject({ status: 'done' });
    }
    expect(await readAsFlink(path, { readOptimized: true })).toEqual(expected);

    await cleanTable(path, { ...ALONE, keepVersions: 1 });
    await maintainMetadata(path, { ...ALONE, force: true });
    await archiveTable(path, { ...ALONE, keepMin: 2, keepMax: 2 });
    expect(await readAsFlink(path)).toEqual(expected);
    const { findings } = await diagnoseTable(path, ALONE);
    // Hudi 1.2.0 itself gives the metadata table a wrong size for a file that it rewrote within a commit.
    expect(findings.filter(({ severity }) => severity !== 'information').map(({ rule }) => rule)).toEqual(
      name.includes('mini_batches') ? ['metadata-drift'] : [],
    );
  },
);

it.each(sampleOf(WITH_CHANGES, 2, 'changes of Flink'))(
  "gives changes of %s that add up to Flink's rows",
  async (name) => {
    const path = copyOfFlinkTable(name);
    const selection = { kind: 'changes', since: 'earliest' };
    const rows = new Map();

    for (const line of (await readText(path, { selection })).split('\n').filter(Boolean)) {
      const { before, after } = JSON.parse(line);
      const { id } = before ?? after;
      expect(before).toEqual(rows.get(id) ?? null);
      if (after) rows.set(id, after);
      else rows.delete(id);
    }

    expect(valuesOf([...rows.values()])).toEqual(flinkRowsOf(name));
  },
);

it.each([
  ...sampleOf(
    ['v6_flink_mor_bulk_then_changelog', 'v8_flink_mor_bulk_then_changelog'],
    1,
    'operation fields',
  ).flatMap((name) => [
    [name, 'north', true],
    [name, 'south', true],
  ]),
  ['v8_flink_mor_changelog_then_plain', '', false],
])(
  "gives the files of %s, partition '%s', _hoodie_operation if the last commit has it",
  async (name, partition, hasColumn) => {
    const path = copyOfFlinkTable(name);

    const { receipts } = await compactTable(path, { ...ALONE, partitions: [partition] });

    const { storage } = await openTable(path);
    for (const { baseFile } of receipts[0].fileGroups) {
      const { columns } = await withFile(storage, join(partition, baseFile), readParquetFooter);
      expect(columns.some(({ name }) => name === '_hoodie_operation')).toBe(hasColumn);
    }
    expect(await readAsFlink(path)).toEqual(flinkRowsOf(name));
  },
);

it("keeps the layouts of lists and nested timestamps that Flink's reader depends on", async () => {
  const path = copyOfFlinkTable('v8_flink_cow_append_types');

  await clusterTable(path, { ...ALONE, force: true });

  const table = await openTable(path);
  const [{ baseFile }] = await latestSlices(table);
  const { columns } = await withFile(table.storage, baseFile.name, readParquetFooter);
  const leavesOf = ({ name, physicalType, children }) =>
    physicalType ? [`${name} ${physicalType}`] : children.flatMap(leavesOf).map((leaf) => `${name}.${leaf}`);
  expect(columns.flatMap(leavesOf)).toEqual(
    expect.arrayContaining([
      't0 INT64',
      'times.list.element INT96',
      'pairs.array.x INT64',
      'singles.array.x INT64',
    ]),
  );
});

it('clusters changelog rows without bringing a deleted one back', async () => {
  const fields = [{ name: '_hoodie_operation', type: ['null', 'string'] }, ...ID_AND_TS];
  const table = new SyntheticTable({ version: 8, fields });
  const change = (id, operation) => ({ id, ts: 1n, _hoodie_operation: operation });
  table.upsert([change('deleted', 'I'), change('kept', 'I')]);
  table.upsert([change('deleted', 'D')]);

  expect(await clusterTable(table.path, { ...ALONE, sortBy: ['id'] })).toMatchObject({ status: 'done' });

  expect(await readValues(table.path, { readOptimized: true })).toEqual([{ id: 'kept', ts: 1 }]);
});

it.each(
  sampleOf(['v6_flink_mor_changelog', 'v8_flink_mor_changelog', 'v9_flink_mor_cdc'], 1, 'rollbacks of Flink'),
)('rolls back a write to %s that Flink did not get to commit', async (name) => {
  const path = copyOfFlinkTable(name);
  const { timeline } = await openTable(path);
  const [previous, last] = timeline.completedWrites.slice(-2);
  const asOf = previous.completionTime ?? previous.time;
  const expected = await readAsFlink(path, { selection: { kind: 'snapshot', asOf } });
  expect(expected).not.toEqual(flinkRowsOf(name));

  rmSync(join(path, timeline.pathOf(last)));

  expect(await rollBackTable(path, { ...ALONE, instant: last.time, force: true })).toMatchObject({
    status: 'done',
  });

  expect(await readAsFlink(path)).toEqual(expected);
  await compactTable(path, ALONE);
  expect(await readAsFlink(path, { readOptimized: true })).toEqual(expected);
});

describe('a version 6 table whose logs were appended to', () => {
  const name = 'v6_flink_mor_changelog';

  it('is read, compacted and cleaned', async () => {
    const path = appendLogsAsOnHdfs(copyOfFlinkTable(name));
    const slices = await latestSlices(await openTable(path));
    expect(slices.map(({ logFiles }) => logFiles.length)).toEqual([1, 1, 1, 1]);
    expect(await readAsFlink(path)).toEqual(flinkRowsOf(name));

    await compactTable(path, ALONE);
    await cleanTable(path, { ...ALONE, keepVersions: 1 });

    expect(await readAsFlink(path, { readOptimized: true })).toEqual(flinkRowsOf(name));
    expect((await diagnoseTable(path, ALONE)).findings).toEqual([]);
  });

  it('keeps the committed blocks of a log when the write that tore its end is rolled back', async () => {
    const path = appendLogsAsOnHdfs(copyOfFlinkTable(name));
    const { timeline } = await openTable(path);
    const [previous, last] = timeline.completedWrites.slice(-2);
    const expected = await readAsFlink(path, { selection: { kind: 'snapshot', asOf: previous.time } });
    const [stat] = (await timeline.commitMetadata(last)).partitionToWriteStats.north;
    truncateSync(join(path, stat.path), stat.fileSizeInBytes - 20);
    await expect(readAsFlink(path)).rejects.toThrow(DamagedFileError);
    rmSync(join(path, timeline.pathOf(last)));
    expect(await readAsFlink(path)).toEqual(expected);

    await rollBackTable(path, { ...ALONE, instant: last.time, force: true });
    await compactTable(path, ALONE);

    expect(await readAsFlink(path, { readOptimized: true })).toEqual(expected);
  });
});

it('reads files whose write token has a fourth number', () => {
  expect(parseBaseFileName('a-0_0-1-0-2_20260101000000000.parquet')?.writeToken).toBe('0-1-0-2');
  expect(parseLogFileName('.a-0_20260101000000000.log.1_0-1-0-2')?.writeToken).toBe('0-1-0-2');
});
