import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { readSavepoints } from '@laketender/table-format/instants/savepoint-metadata';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { dataFilesOf, LOCKED, planClean } from '../../../testing/cleaning.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { cleanTable, compactTable, createSavepoint, deleteSavepoint } from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';
import { listSavepoints } from '../src/savepoint/list-savepoints.ts';
import { openReadHandle } from '../src/service/table-handle.ts';

const create = (path, settings) => createSavepoint(path, { ...LOCKED, ...settings });
const remove = (path, instant, settings) => deleteSavepoint(path, { ...LOCKED, instant, ...settings });
const timelineOf = async (path) => (await openTable(path)).timeline;

async function savedFiles(path) {
  const [{ files }] = await readSavepoints(await openTable(path));
  return [...files].flatMap(([partition, names]) => names.map((name) => join(partition, name))).sort();
}

it.each([6, 8, 9])("names the files that Hudi's savepoint names, on version %i", async (version) => {
  const path = copyOfTable(`v${version}_cow_small_files`);
  const [[{ instant }], hudis] = [
    await listSavepoints(openReadHandle({ location: path })),
    await savedFiles(path),
  ];
  await remove(path, instant);
  expect(await listSavepoints(openReadHandle({ location: path }))).toEqual([]);

  await create(path, { instant, comment: 'before "März"' });
  expect(await savedFiles(path)).toEqual(hudis);
  expect(await listSavepoints(openReadHandle({ location: path }))).toMatchObject([
    { instant, createdBy: 'laketender', comment: 'before "März"', files: hudis.length, missingFiles: 0 },
  ]);
  expect((await create(path, { instant })).status).toBe('nothing-to-do');
});

it('writes nothing in a dry run', async () => {
  const path = copyOfTable('v9_cow_small_files');
  const [untouched, [savepoint]] = [filesOf(path), await listSavepoints(openReadHandle({ location: path }))];
  const latest = (await timelineOf(path)).completedWrites.at(-1).time;
  expect((await create(path, { dryRun: true })).plans).toMatchObject([{ instant: latest }]);
  expect((await remove(path, savepoint.instant, { dryRun: true })).plans).toEqual([savepoint]);
  expect(filesOf(path)).toEqual(untouched);
});

it.each([...inLongForm(6), 9])(
  'keeps the slices on both sides of a compaction that was pending, on version %i',
  async (version) => {
    const path = copyOfTable(`v${version}_mor_pending`);
    const before = dataFilesOf(path);
    await create(path);
    await compactTable(path, { ...LOCKED, pendingOnly: true });
    const compacted = dataFilesOf(path);
    expect(await savedFiles(path)).toEqual(before);
    await compactTable(path, LOCKED);
    await cleanTable(path, { ...LOCKED, keepVersions: 1 });
    expect(dataFilesOf(path)).toEqual(expect.arrayContaining(compacted));
  },
);

it.each([
  ['by commits', (path) => cleanTable(path, { ...LOCKED, keepCommits: 2 }), 2],
  ['by versions', (path) => cleanTable(path, { ...LOCKED, keepVersions: 3 }), 1],
  [
    'that is pending',
    (path, first) =>
      planClean(
        path,
        dataFilesOf(path).filter((file) => file.includes(first)),
      ),
    1,
  ],
])(
  'refuses a write that a clean %s has passed, and names the oldest that is whole',
  async (_, clean, oldest) => {
    const path = copyOfTable('v6_cow_cdc');
    const times = (await timelineOf(path)).completedWrites.map(({ time }) => time);
    await clean(path, times[0]);
    await expect(create(path, { instant: times[oldest - 1] })).rejects.toThrow(
      `Writes from ${times[oldest]} on`,
    );
    expect((await create(path, { instant: times[oldest] })).status).toBe('done');
  },
);

it('refuses an instant that is no completed write, or no savepoint', async () => {
  const path = copyOfTable('v8_mor_failed_write');
  const [untouched, [{ time }]] = [filesOf(path), (await timelineOf(path)).pendingWrites];
  await expect(create(path, { instant: time })).rejects.toThrow('has not completed');
  await expect(create(path, { instant: '../1' })).rejects.toThrow('has no write "../1"');
  await expect(remove(path, time)).rejects.toThrow('It has none.');
  expect(filesOf(path)).toEqual(untouched);
});

it('counts the files that are missing, and deletes a savepoint that Hudi left unfinished', async () => {
  const path = copyOfTable('v6_cow_small_files');
  const [{ time }] = (await timelineOf(path)).completedWrites;
  writeFileSync(join(path, `.hoodie/${time}.savepoint.inflight`), '');
  rmSync(join(path, (await savedFiles(path))[0]));
  expect(await listSavepoints(openReadHandle({ location: path }))).toMatchObject([{ missingFiles: 1 }]);
  await remove(path, time);
  expect((await timelineOf(path)).instantAt(time, 'savepoint')).toBeUndefined();
});

it.each(['savepoint.inflight', 'savepoint'])(
  'leaves a whole savepoint or none if its %s file fails',
  async (end) => {
    const path = copyOfTable('v9_mor_replaced');
    const instant = (await timelineOf(path)).completedWrites.at(-1).time;
    const storage = intercepted(new LocalStorage(path), (perform, description) =>
      description.endsWith(end) ? Promise.reject(new Error('the disk is gone')) : perform(),
    );
    const stateOf = async () => (await timelineOf(path)).instantAt(instant, 'savepoint')?.state;

    await expect(create(path, { storage })).rejects.toThrow('the disk is gone');
    expect(await stateOf()).toBe(end === 'savepoint' ? undefined : 'completed');
    if (await stateOf()) await remove(path, instant);
    await create(path);
    await expect(remove(path, instant, { storage })).rejects.toThrow('the disk is gone');
    expect(await stateOf()).toBe('completed');
    await remove(path, instant);
    expect(await stateOf()).toBeUndefined();
  },
);
