import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { readRecordIndex } from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { readRows } from '../../../testing/rows.ts';
import { expirePartitions } from '../../../testing/services.ts';
import { all, intercepted, metadataOf } from '../../../testing/stand-in-service.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' }, timezone: 'UTC' };
const ANY_AGE = { ...NO_LOCK, olderThanDays: 1e-9 };
const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString().replace(/\D/g, '');

it.each(['v6_mor_backlog', 'v8_cow_small_files', 'v6_mor_metadata_indexes', 'v9_mor_payload_custom'])(
  'drops a chosen partition of %s and no other, as its dry run says',
  async (name) => {
    const path = copyOfTable(name);
    const [files, before] = [filesOf(path), await latestSlices(await openTable(path))];
    const options = { ...ANY_AGE, partitions: [before[0].partition] };
    if (before[0].partition === '')
      return expect(expirePartitions(path, options)).rejects.toThrow(/has no partitions/);
    const { plans } = await expirePartitions(path, { ...options, dryRun: true });
    expect(await expirePartitions(path, { ...options, olderThanDays: 36_500 })).toMatchObject({
      status: 'nothing-to-do',
    });
    expect(filesOf(path)).toEqual(files);

    const { receipts } = await expirePartitions(path, options);

    expect(receipts).toMatchObject([{ verified: true, partitions: plans[0].partitions }]);
    expect(await latestSlices(await openTable(path))).toEqual(
      before.filter(({ partition }) => partition !== before[0].partition),
    );
  },
);

/** The secondary index is dropped, since it rules out expiry. */
function tableWithRecordIndex() {
  const path = copyOfTable('v9_mor_secondary_index');
  const properties = join(path, '.hoodie/hoodie.properties');
  writeFileSync(
    properties,
    readFileSync(properties, 'latin1').replace(/,?secondary_index_idx_city/, ''),
    'latin1',
  );
  rmSync(join(path, '.hoodie/metadata/secondary_index_idx_city'), { recursive: true });
  return path;
}

it('takes the dropped keys out of the record index', async () => {
  const path = tableWithRecordIndex();
  const keys = async () =>
    (await all(readRecordIndex(await metadataOf(path)))).map(({ recordKey }) => recordKey).sort();
  const [before, [{ _hoodie_partition_path: partition }]] = [await keys(), await readRows(path)];

  await expirePartitions(path, { ...ANY_AGE, partitions: [partition] });

  expect(await keys()).toEqual((await readRows(path)).map((row) => row._hoodie_record_key).sort());
  expect((await keys()).length).toBeLessThan(before.length);
});

it.each([6, 9])('counts a recent log as a write on table version %i', async (version) => {
  const table = new SyntheticTable({ version });
  table.upsert([{ id: 'a', ts: 1n }]);
  table
    .begin(hoursAgo(30))
    .rows([{ id: 'b', ts: 1n }])
    .commit(hoursAgo(29));

  expect(await expirePartitions(table.path, { ...NO_LOCK, olderThanDays: 2 })).toMatchObject({
    status: 'nothing-to-do',
  });
  expect(await expirePartitions(table.path, { ...NO_LOCK, olderThanDays: 1 })).toMatchObject({
    status: 'done',
  });
  expect(await readRows(table.path)).toEqual([]);
});

it('leaves a partition that a pending write touches', async () => {
  const table = new SyntheticTable();
  table.upsert([{ id: 'a', ts: 1n }]);
  const profile = JSON.stringify({ partitionToWriteStats: { p: [{ fileId: '' }] } });
  writeFileSync(join(table.timeline, `${table.begin().time}.deltacommit.inflight`), profile);
  expect(await expirePartitions(table.path, ANY_AGE)).toMatchObject({ status: 'nothing-to-do' });
});

it('refuses a table without partitions, and one with a secondary index', async () => {
  const table = new SyntheticTable({ partition: '' });
  table.upsert([{ id: 'a', ts: 1n }]);
  await expect(expirePartitions(table.path, ANY_AGE)).rejects.toThrow(/has no partitions/);
  await expect(expirePartitions(copyOfTable('v9_mor_secondary_index'), ANY_AGE)).rejects.toThrow(
    /secondary index/,
  );
});

it('takes back an attempt that died after its commit to the metadata table', async () => {
  const path = tableWithRecordIndex();
  const rows = await readRows(path);
  let isDead = false;
  const storage = intercepted(openWritableStorage(path), (perform, what) => {
    isDead ||= what.endsWith('.replacecommit');
    return isDead ? Promise.reject(new Error('killed')) : perform();
  });
  await expect(expirePartitions(path, { ...ANY_AGE, storage, timing: { lockTimeoutMs: 0 } })).rejects.toThrow(
    'killed',
  );

  await expirePartitions(path, { ...NO_LOCK, olderThanDays: 36_500, timing: { ownExpiryMs: 0 } });

  expect((await openTable(path)).timeline.pendingWrites).toEqual([]);
  expect(await readRows(path)).toEqual(rows);
  expect(await all(readRecordIndex(await metadataOf(path)))).toHaveLength(rows.length);
});
