import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { dataFilesOf, expectIndexesMatchStorage } from '../../../testing/cleaning.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { cleanTable, createSavepoint, restoreTable, rollBackTable } from '../../../testing/services.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';
import {
  AFTER_A_CRASH,
  ALONE,
  deathsOf,
  expectNoTraceOf,
  indexesOf,
  put,
  SHARED,
  timelineOf,
  uncomplete,
} from './undone-tables.ts';

/** A copy with a savepoint at its write number `position`. `later` is the writes after it, newest first. */
async function withSavepoint(name, position) {
  const path = copyOfTable(name);
  const { completedWrites, pendingWrites, instants } = await timelineOf(path);
  const savepoint = completedWrites.at(position).time;
  if (!instants.some(({ action }) => action === 'savepoint'))
    await createSavepoint(path, { ...ALONE, instant: savepoint });
  const later = [...completedWrites, ...pendingWrites]
    .map(({ time }) => time)
    .filter((time) => time > savepoint);
  return { path, savepoint, later: later.sort().reverse(), options: { ...ALONE, savepoint } };
}

/** A copy in which the writes after the savepoint never completed, which is how it must read after a restore. */
async function hidingLaterWrites(name, savepoint) {
  const path = copyOfTable(name);
  while ((await timelineOf(path)).completedWrites.at(-1).time > savepoint) await uncomplete(path);
  return path;
}

async function expectRefusal(path, options, message, Refusal = RefusedError) {
  const before = filesOf(path);
  const error = await restoreTable(path, options).catch((caught) => caught);
  expect([error.constructor, error.message]).toEqual([Refusal, expect.stringMatching(message)]);
  expect(filesOf(path)).toEqual(before);
}

describe('a restore', () => {
  it.each([
    ['v6_cow_cdc', 1],
    ['v8_mor_replaced', 1],
    ['v6_mor_pending', 0],
    ['v6_mor_change_capture', 0],
    ['v9_mor_secondary_index', 0],
  ])('takes %s and its indexes back to write %i, as the dry run says', async (name, position) => {
    const { path, savepoint, later, options } = await withSavepoint(name, position);
    const earlier = await hidingLaterWrites(name, savepoint);
    const before = filesOf(path);
    const { plans } = await restoreTable(path, { ...options, dryRun: true });
    expect(plans[0].undone.map(({ time }) => time)).toEqual(later);
    expect(filesOf(path)).toEqual(before);

    const { receipts } = await restoreTable(path, options);

    const [{ undone, files, bytes }] = plans;
    expect(receipts).toMatchObject([{ savepoint, undone, before: { files, bytes } }]);
    await expectNoTraceOf(path, later);
    expect([await readRows(path), await indexesOf(path)]).toEqual([
      await readRows(earlier),
      await indexesOf(earlier),
    ]);
    expect((await restoreTable(path, options)).status).toBe('nothing-to-do');
  });

  it.each(['v6_mor_restored', 'v9_mor_restored'])(
    "finishes Hudi's own in %s, unless a write has followed it",
    async (name) => {
      const path = copyOfTable(name);
      const instant = await uncomplete(path, ({ instants }) =>
        instants.find(({ action }) => action === 'restore'),
      );
      const timeline = await timelineOf(path);
      const [savepoint, last] = timeline.completedWrites.slice(-2);
      const options = { ...ALONE, savepoint: savepoint.time };
      await expectRefusal(path, options, `${last.time} was written while the restore ${instant} was pending`);
      for (const file of Object.values(last.files)) rmSync(join(path, timeline.layout.folder, file));

      const { receipts } = await restoreTable(path, options);

      expect(receipts).toMatchObject([{ instant, plannedBy: 'writer', undone: { length: 3 } }]);
      await expectNoTraceOf(path, [last.time, ...receipts[0].undone.map(({ time }) => time)]);
    },
  );

  it('keeps a later clean in force', async () => {
    const { path, later, options } = await withSavepoint('v9_cow_small_files', 3);
    expect((await cleanTable(path, { ...ALONE, keepVersions: 1 })).status).toBe('done');
    await restoreTable(path, options);
    await expectNoTraceOf(path, later);
    await expectIndexesMatchStorage(path);
  });

  it.each(['v6_mor_metadata_indexes', ...inLongForm('v9_mor_metadata_indexes')])(
    "of %s, past its metadata table's compaction, is finished wherever it stops",
    async (name) => {
      const { path: whole, later, options } = await withSavepoint(name, 0);
      const deaths = await deathsOf(whole, (storage) => restoreTable(whole, { ...options, storage }));
      expect(deaths.map(({ description }) => description)).toContainEqual(
        expect.stringMatching(/^delete .*\.hfile$/),
      );
      await expect(rollBackTable(deaths[2].path, AFTER_A_CRASH)).rejects.toThrow(
        /the restore \d+ is pending/,
      );
      const expected = [dataFilesOf(whole), await indexesOf(whole)];
      for (const { path, description } of deaths) {
        await restoreTable(path, { ...options, ...AFTER_A_CRASH });

        await expectNoTraceOf(path, later, description);
        expect([dataFilesOf(path), await indexesOf(path)], description).toEqual(expected);
      }
    },
  );
});

describe('a restore is refused, with nothing written', () => {
  it('without that savepoint, and with a later one', async () => {
    const { path, savepoint, later, options } = await withSavepoint('v8_cow_small_files', 3);
    await expectRefusal(
      path,
      { ...options, savepoint: later[0] },
      `no such savepoint .savepoints: ${savepoint}`,
    );
    await createSavepoint(path, ALONE);
    await expectRefusal(path, options, `would undo the savepoint ${later[0]}`);
  });

  it('if the savepoint has lost a file, or a clean is pending', async () => {
    const { path, savepoint, options } = await withSavepoint('v6_cow_small_files', 3);
    rmSync(
      join(
        path,
        dataFilesOf(path).find((file) => file.includes(savepoint)),
      ),
    );
    await expectRefusal(path, options, /\.parquet is damaged: it is missing/);
    put(path, '.hoodie/20300101000000000.clean.requested');
    await expectRefusal(path, options, /the clean 20300101000000000 is pending/);
  });

  it('if archival has passed the savepoint', async () => {
    const path = copyOfTable('v9_mor_archived');
    const [{ time: savepoint, completionTime }] = await readArchivedInstants(await openTable(path));
    for (const action of ['deltacommit', 'savepoint'])
      put(path, `.hoodie/timeline/${savepoint}_${completionTime}.${action}`);
    for (const file of dataFilesOf(path)) if (!file.includes(savepoint)) rmSync(join(path, file));
    await expectRefusal(path, { ...ALONE, savepoint }, /the later commit \d+ has been archived/);
  });

  it('while a write is alive, and on a table that Flink writes', async () => {
    const { path, savepoint, later, options } = await withSavepoint('v8_mor_failed_write', 0);
    await expectRefusal(path, { ...options, writer: { engine: 'flink' } }, /Flink writes this table/);
    put(path, `.hoodie/.heartbeat/${later[0]}`);
    await expectRefusal(path, { ...SHARED, savepoint, force: true }, /Stop every writer/);
  });

  it.each([
    ['v9_mor_record_index', 0, /was built after|no files from before/],
    ['v9_mor_upgraded', 0, /upgraded after/],
  ])('as work for Hudi, where %s has changed too much since write %i', async (name, position, message) => {
    const { path, options } = await withSavepoint(name, position);
    await expectRefusal(path, options, message, UnsupportedError);
  });
});
