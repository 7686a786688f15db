import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { logBytesOf } from '@laketender/table-format/file-group/file-slice';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { affectedBy } from '@laketender/table-format/instants/affected-file-groups';
import { readRecordIndex, readSecondaryIndex } from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { comparableRows, readRows, readText } from '../../../testing/rows.ts';
import { clusterTable } from '../../../testing/services.ts';
import { all, intercepted, metadataOf } from '../../../testing/stand-in-service.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { caseOf, copyOfTable, expectedLinesOf, filesOf, TABLES } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };
const slicesOf = async (path) => latestSlices(await openTable(path));
const pendingOf = async (path) => (await openTable(path)).timeline.pendingWrites;

// The merge has its own tests, so these are the tables whose files or schemas differ.
const SERVED = TABLES.filter((name) =>
  /^v[69].*(small_files|no_meta_fields|backlog|all_deleted|evolved_nested|dropped_partition|replaced)|v8_mor_(backlog|metadata)|v9_mor_(merge_into|two_level)/.test(
    name,
  ),
);

it.each(sampleOf(SERVED, 4, 'clustered tables'))(
  'sorts each partition of %s into one file and keeps its rows',
  async (name) => {
    const path = copyOfTable(name);
    const partitions = new Set(caseOf(name).latestFileSlices.map(({ partition }) => partition));

    const { receipts } = await clusterTable(path, { ...NO_LOCK, sortBy: ['id'] });

    expect((await slicesOf(path)).map(({ baseInstant, logFiles }) => [baseInstant, logFiles])).toEqual(
      [...partitions].map(() => [receipts[0].instant, []]),
    );
    expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf(name)));
    expect(await clusterTable(path, { ...NO_LOCK, sortBy: ['id'] })).toMatchObject({
      status: 'nothing-to-do',
    });
  },
);

it.each(['v6', ...inLongForm('v8'), 'v9'])(
  'merges the small files of a %s table as its dry run says',
  async (version) => {
    const path = copyOfTable(`${version}_cow_small_files`);
    const [files, before] = [filesOf(path), await slicesOf(path)];
    const { plans } = await clusterTable(path, { ...NO_LOCK, dryRun: true });
    expect(filesOf(path)).toEqual(files);

    const outcome = await clusterTable(path, NO_LOCK);

    expect(outcome.plans).toEqual([{ ...plans[0], instant: outcome.receipts[0].instant }]);
    expect(plans[0]).toMatchObject({ fileGroups: before.length, outputs: (await slicesOf(path)).length });
    expect(plans[0].outputs).toBeLessThan(before.length);
    expect(await clusterTable(path, NO_LOCK)).toMatchObject({ status: 'nothing-to-do' });
  },
);

it('keeps to the chosen partitions, to the bound on a plan, and to quiet partitions', async () => {
  const path = copyOfTable('v9_cow_small_files');
  const [{ partition, baseFile }] = await slicesOf(path);
  const planOf = (settings) => clusterTable(path, { ...NO_LOCK, dryRun: true, ...settings });

  expect((await planOf({ partitions: [partition] })).plans[0].partitions).toEqual([partition]);
  expect(await planOf({ maxBytes: baseFile.size * 2.5 })).toMatchObject({
    plans: [{ fileGroups: 2 }],
    reason: expect.stringMatching(/More is left/),
  });
  expect(await planOf({ quietMinutes: 1e8 })).toMatchObject({
    plans: [],
    reason: expect.stringMatching(/written to in the last/),
  });
  await expect(planOf({ partitions: ['nowhere'] })).rejects.toThrow(/no files in a partition "nowhere"/);
  await expect(planOf({ sortBy: ['no"such'] })).rejects.toThrow(/no column "no\\"such" to sort by/);
});

describe('sorting a grid of 128 by 128 points into 16 files', () => {
  async function sortedGrid(layout) {
    const fields = [...ID_AND_TS, { name: 'x', type: 'int' }, { name: 'y', type: 'string' }];
    const table = new SyntheticTable({ fields });
    const cells = Array.from({ length: 128 * 128 }, (_, i) => (i * 7919) % (128 * 128));
    // Squares, so that a Z-order of the values rather than their ranks would be lopsided.
    table.upsert(cells.map((n) => ({ id: `k${n}`, ts: 1n, x: (n % 128) ** 2, y: `y${1000 + (n >> 7)}` })));
    const [slice] = await slicesOf(table.path);
    const targetFileBytes = (logBytesOf(slice) * 0.35) / 15.5;
    const { receipts } = await clusterTable(table.path, {
      ...NO_LOCK,
      sortBy: ['x', 'Y'],
      layout,
      targetFileBytes,
    });
    const rows = (await readText(table.path)).split('\n').filter(Boolean).map(JSON.parse);
    return {
      ...receipts[0],
      inFiles: receipts[0].groups[0].baseFiles.map((name) =>
        rows.filter((row) => row._hoodie_file_name === name),
      ),
    };
  }

  it('linearly gives runs in order, which only the first column can skip', async () => {
    const { inFiles, skipping } = await sortedGrid('linear');
    const points = inFiles.flat().map(({ x, y }) => [x, y]);
    expect(inFiles.map((rows) => rows.length)).toEqual(Array(16).fill(1024));
    expect(points).toEqual(points.toSorted((a, b) => a[0] - b[0] || a[1].localeCompare(b[1])));
    expect(skipping).toEqual([
      { column: 'x', before: 0, after: 0.9375, afterByRowGroup: 0.9375 },
      { column: 'y', before: 0, after: 0, afterByRowGroup: 0 },
    ]);
  });

  it('by Z-order gives squares, which either column can skip', async () => {
    const { inFiles, skipping } = await sortedGrid('zorder');
    const widths = inFiles.flatMap((rows) =>
      ['x', 'y'].map((name) => new Set(rows.map((row) => row[name])).size),
    );
    expect(widths).toEqual(Array(32).fill(32));
    expect(skipping.map(({ after }) => after)).toEqual([0.75, 0.75]);
  });
});

it('points the record index at the new file groups, and leaves the secondary index right', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const index = (await openTable(path)).config.metadataPartitions.find((name) =>
    name.startsWith('secondary'),
  );
  const secondary = await all(readSecondaryIndex(await metadataOf(path), index));

  await clusterTable(path, { ...NO_LOCK, sortBy: ['id'] });

  const rows = (await readText(path)).split('\n').filter(Boolean).map(JSON.parse);
  const located = await all(readRecordIndex(await metadataOf(path)));
  expect(
    located.map(({ recordKey, partition, fileId }) => `${recordKey} ${partition} ${fileId}`).sort(),
  ).toEqual(
    rows
      .map(
        (row) =>
          `${row._hoodie_record_key} ${row._hoodie_partition_path} ${row._hoodie_file_name.split('_')[0]}`,
      )
      .sort(),
  );
  expect(await all(readSecondaryIndex(await metadataOf(path), index))).toEqual(secondary);
});

it.each(['v6_mor_bucket', 'v8_mor_bucket', 'v9_mor_bucket'])('skips %s, and says why', async (name) => {
  const path = copyOfTable(name);
  const files = filesOf(path);
  expect(await clusterTable(path, { ...NO_LOCK, sortBy: ['id'] })).toMatchObject({
    status: 'nothing-to-do',
    reason: expect.stringMatching(/bucket index/),
  });
  expect(filesOf(path)).toEqual(files);
});

it('refuses a table that Flink writes, unless forced', async () => {
  const path = copyOfTable('v9_cow_small_files');
  await expect(clusterTable(path, { ...NO_LOCK, writer: { engine: 'Flink' } })).rejects.toThrow(
    /Flink writes this table/,
  );
  mkdirSync(join(path, '.hoodie/.aux/ckp_meta'), { recursive: true });
  await expect(clusterTable(path, NO_LOCK)).rejects.toThrow(RefusedError);
  expect(await clusterTable(path, { ...NO_LOCK, force: true })).toMatchObject({ status: 'done' });
});

it.each(['v6_mor_failed_write', 'v8_mor_failed_write', 'v9_mor_pending'])(
  'stays off the file groups that are pending in %s',
  async (name) => {
    const path = copyOfTable(name);
    const table = await openTable(path);
    const reach = await affectedBy(table, table.timeline.pendingWrites[0]);
    const touched = (await slicesOf(path)).filter(({ partition, fileId }) =>
      reach.touchesGroup(partition, fileId),
    );

    const { reason } = await clusterTable(path, { ...NO_LOCK, sortBy: ['id'] });

    expect(reason).toMatch(/left to a pending write or plan/);
    expect(await slicesOf(path)).toEqual(expect.arrayContaining(touched));
    expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf(name)));
  },
);

it.each(sampleOf(['v6_cow_small_files', 'v9_mor_secondary_index'], 1, 'dead clusterings'))(
  'leaves nothing of a run on %s that died at any step of its commit',
  async (name) => {
    const expected = comparableRows(expectedLinesOf(name));
    const steps = [
      /\.inflight$/,
      /^moveIn /,
      /metadata.*\.log\./,
      /metadata.*\.deltacommit$/,
      /\.replacecommit$/,
    ];
    for (const step of sampleOf(steps, 2, 'steps of a dead clustering')) {
      const path = copyOfTable(name);
      let isDead = false;
      const storage = intercepted(openWritableStorage(path), (perform, what) => {
        isDead ||= step.test(what);
        return isDead ? Promise.reject(new Error('killed')) : perform();
      });
      await expect(
        clusterTable(path, { ...NO_LOCK, sortBy: ['id'], storage, timing: { lockTimeoutMs: 0 } }),
      ).rejects.toThrow('killed');
      expect(await readRows(path)).toEqual(expected);

      const [dead] = await pendingOf(path);

      const outcome = await clusterTable(path, { ...NO_LOCK, pendingOnly: true, timing: { ownExpiryMs: 0 } });

      expect(outcome).toMatchObject({ status: 'nothing-to-do', reason: expect.stringContaining(dead.time) });
      expect(Object.keys(filesOf(path)).filter((file) => file.includes(dead.time))).toEqual(
        name.startsWith('v6') ? expect.not.arrayContaining([expect.stringMatching(/parquet|commit/)]) : [],
      );
      expect(await readRows(path)).toEqual(expected);
    }
  },
);
