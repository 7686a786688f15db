import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { HeldError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { describe, expect, it } from 'vitest';
import { dataFilesOf } from '../../../testing/cleaning.ts';
import { REPAIRABLE } from '../../../testing/damage/repairable.ts';
import { age, logged, nextTime } from '../../../testing/damage/steps.ts';
import { inLongForm, IS_LONG } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  diagnoseTable,
  expirePartitions,
  maintainMetadata,
  repairTable,
} from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { copyOfDamagedTable, copyOfTable, filesOf } from '../../../testing/tables.ts';
import { put, SHARED, timelineOf } from './undone-tables.ts';

const findingsOf = async (path) => (await diagnoseTable(path, { timezone: 'UTC' })).findings;
const graveFindingsOf = async (path) =>
  (await findingsOf(path)).filter(({ severity }) => ['critical', 'high'].includes(severity));
const repair = (path, rule, options = {}) => repairTable(path, { ...SHARED, rule, ...options });

/** Without Hadoop's checksum files and the copies that a repair keeps. */
const contentOf = (path) =>
  Object.entries(filesOf(path))
    .filter(([file]) => !/\.crc$|\/\.laketender\//.test(file))
    .sort();

/** A copy of a current base file under a new file id, and by default under an instant from before the timeline. */
async function addOrphan(path, instant = '20200101000000000') {
  const slices = await latestSlices(await openTable(path));
  const { partition, baseFile } = slices.find((slice) => slice.baseFile);
  const orphan = join(partition, baseFileName('0rphan00-0000-4000-8000-000000000000-0', '0-0-0', instant));
  copyFileSync(join(path, partition, baseFile.name), join(path, orphan));
  return orphan;
}

/** Hudi's first writes are archived, and its metadata table vouches for their files. */
async function archivedTable(name) {
  const path = copyOfTable(name);
  await maintainMetadata(path, { ...SHARED, force: true });
  expect(await archiveTable(path, { ...SHARED, keepMin: 2, keepMax: 2 })).toMatchObject({
    status: 'done',
  });
  return path;
}

describe('a file from before the timeline that the metadata table does not list', () => {
  it.each([...inLongForm(['v8_cow_small_files', copyOfTable]), ['v6_cow_small_files', archivedTable]])(
    'is an orphan in %s, and no drift',
    async (name, make) => {
      const path = await make(name);
      const rows = await readRows(path);
      const orphan = await addOrphan(path);

      const findings = (await findingsOf(path)).filter(({ evidence }) => evidence.includes(orphan));
      expect(findings).toMatchObject([{ rule: 'damaged-file', repairable: true }]);
      expect(await repair(path, 'metadata-drift')).toMatchObject({ status: 'nothing-to-do' });
      expect(await repair(path, 'damaged-file')).toMatchObject({ status: 'done', reason: 'No row changes.' });
      expect(existsSync(join(path, orphan))).toBe(false);
      expect(await readRows(path)).toEqual(rows);
    },
  );

  it('keeps a real drift from being repaired into more rows', async () => {
    const path = copyOfTable('v9_mor_backlog');
    await REPAIRABLE['a commit that the metadata table lacks'].make(path);
    await addOrphan(path);
    await expect(repair(path, 'metadata-drift')).rejects.toThrow(/which no commit wrote/);
  });

  it('is left to a person if the archive is incomplete too', async () => {
    const path = await archivedTable('v8_cow_small_files');
    rmSync(join(path, '.hoodie/timeline/history'), { recursive: true });
    await addOrphan(path);
    expect(await graveFindingsOf(path)).toContainEqual(
      expect.objectContaining({ summary: expect.stringContaining('Nothing says'), repairable: false }),
    );
  });
});

describe('replaced file groups that are read again', () => {
  it('hold clustering until their repair, which says which rows go', async () => {
    const path = copyOfDamagedTable('replaced-files-back');
    const before = filesOf(path);
    expect(await readRows(path)).toHaveLength(17);
    await expect(clusterTable(path, SHARED)).rejects.toThrow(/held by the finding replaced-files-remain/);

    const { plans, reason } = await repair(path, 'replaced-files-remain', { dryRun: true });
    expect(reason).toMatch(/go from 6 rows to 0 rows, and no other row changes/);
    expect(plans.map(({ action }) => action)).toContainEqual(
      expect.stringMatching(/^Take the file group a\/00c6.* to 0 rows$/),
    );
    expect(filesOf(path)).toEqual(before);

    await repair(path, 'replaced-files-remain');
    const rows = await readRows(path);
    expect(rows).toHaveLength(11);
    expect(await clusterTable(path, SHARED)).toMatchObject({ status: 'done' });
    expect(await readRows(path)).toEqual(rows);
  });

  it.runIf(IS_LONG)('hold compaction, and are the one cause of the doubled keys', async () => {
    const path = copyOfTable('v9_mor_backlog');
    await REPAIRABLE['replaced files whose commit is archived'].make(path);
    expect((await findingsOf(path)).filter(({ severity }) => severity === 'critical')).toMatchObject([
      { rule: 'replaced-files-remain' },
    ]);
    await expect(compactTable(path, SHARED)).rejects.toThrow(HeldError);
    await expect(repair(path, 'duplicate-keys')).rejects.toThrow(/an effect of replaced-files-remain/);
  });
});

describe('a repair that changes rows which it did not name', () => {
  /** Storage that also loses a current file when the repair first makes a certain change. */
  function losing(path, trigger, lose) {
    let hasLost = false;
    return intercepted(new LocalStorage(path), async (perform, change) => {
      const result = await perform();
      if (!hasLost && trigger.test(change)) {
        hasLost = true;
        await lose();
      }
      return result;
    });
  }

  it.runIf(IS_LONG)('is undone, when it has dropped the metadata table', async () => {
    const path = copyOfTable('v9_mor_backlog');
    await REPAIRABLE['a commit that the metadata table lacks'].make(path);
    const [before, rows] = [contentOf(path), await readRows(path)];
    let orphan = '';
    const storage = losing(path, /^deleteFolder .*metadata$/, async () => (orphan = await addOrphan(path)));

    await expect(repair(path, 'metadata-drift', { storage })).rejects.toThrow(
      /had not named.*so it was undone/,
    );

    expect(await readRows(path)).toEqual(rows);
    rmSync(join(path, orphan));
    expect(contentOf(path)).toEqual(before);
  });

  it('is undone, when it has run a service', async () => {
    const path = copyOfDamagedTable('replaced-files-back');
    const before = contentOf(path);
    let orphan = '';
    const storage = losing(path, /^delete .*parquet$/, async () => (orphan = await addOrphan(path)));

    await expect(repair(path, 'replaced-files-remain', { storage })).rejects.toThrow(/so it was undone/);

    rmSync(join(path, orphan));
    expect(contentOf(path)).toEqual(before);
  });

  it('is not undone under a writer that has gone on', async () => {
    const path = copyOfDamagedTable('replaced-files-back');
    const storage = losing(path, /^create .*\.clean$/, async () => {
      await addOrphan(path);
      put(path, `.hoodie/${await nextTime(path)}.commit.requested`);
    });
    await expect(repair(path, 'replaced-files-remain', { storage })).rejects.toThrow(/cannot be undone/);
  });
});

describe('a current base file that is cut short or lost', () => {
  it.each([
    ['cut short', (file) => truncateSync(file, 1000)],
    ...inLongForm(['lost', (file) => rmSync(file)]),
  ])('is one finding when %s, and nothing is offered or run that would make it last', async (_, damage) => {
    const path = copyOfTable('v8_mor_backlog');
    age(path, 7);
    damage((await logged(path)).base);
    const before = filesOf(path);

    expect(await graveFindingsOf(path)).toMatchObject([{ rule: 'damaged-file' }]);
    expect((await findingsOf(path)).filter(({ repairable }) => repairable)).toEqual([]);
    for (const rule of ['metadata-drift', 'compaction-overdue'])
      await expect(repair(path, rule)).rejects.toThrow(/damaged-file/);
    for (const service of [cleanTable, archiveTable])
      await expect(service(path, SHARED)).rejects.toThrow(/held by the finding damaged-file/);
    expect(filesOf(path)).toEqual(before);
  });

  it('fails a read and holds a clustering, though its commit is archived', async () => {
    const path = await archivedTable('v8_cow_small_files');
    const table = await openTable(path);
    const { partition, baseFile } = (await latestSlices(table)).find(({ baseInstant }) =>
      table.timeline.isArchived(baseInstant),
    );
    rmSync(join(path, partition, baseFile.name));
    await expect(readRows(path)).rejects.toThrow(/is missing/);
    await expect(clusterTable(path, SHARED)).rejects.toThrow(HeldError);
    expect(await graveFindingsOf(path)).toHaveLength(1);
  });

  it('keeps its older copy from the cleaner, while a damaged old copy is just cleaned', async () => {
    const path = copyOfTable('v9_mor_backlog');
    const { base, fileId } = await logged(path);
    const [{ instant }] = (await compactTable(path, SHARED)).receipts;
    const newer = join(
      path,
      dataFilesOf(path).find((file) => file.includes(fileId) && file.endsWith(`${instant}.parquet`)),
    );
    const bytes = readFileSync(newer);
    put(newer, '', Buffer.alloc(bytes.length));
    await expect(cleanTable(path, { ...SHARED, keepVersions: 1 })).rejects.toThrow(HeldError);

    put(newer, '', bytes);
    truncateSync(base, 1000);
    await cleanTable(path, { ...SHARED, keepVersions: 1 });
    expect(existsSync(base)).toBe(false);
  });
});

it('does not archive past a file of no commit, where no metadata table hides it', async () => {
  const path = copyOfTable('v6_mor_no_mdt');
  const [first] = (await timelineOf(path)).completedWrites;
  await addOrphan(path, instantTimeOf(wallTimeOf(first.time) + 1));
  const rows = await readRows(path);
  const archive = () => archiveTable(path, { ...SHARED, keepMin: 2, keepMax: 2 });
  await expect(archive()).rejects.toThrow(HeldError);
  await repair(path, 'damaged-file');
  await archive();
  expect(await readRows(path)).toEqual(rows);
});

it('finds a clustering plan whose file groups were overwritten, and rolls it back', async () => {
  const path = copyOfDamagedTable('overwritten-plan');
  age(path, 2);
  const rows = await readRows(path);
  expect(await graveFindingsOf(path)).toMatchObject([
    { rule: 'unsafe-plan', summary: expect.stringContaining('can never run'), repairable: true },
  ]);
  await expect(repair(path, 'stalled-service')).rejects.toThrow(/an effect of unsafe-plan/);

  expect(await repair(path, 'unsafe-plan')).toMatchObject({ receipts: [{ verified: true }] });
  expect((await timelineOf(path)).pendingWrites).toEqual([]);
  expect(await readRows(path)).toEqual(rows);
});

describe('a table whose consistent-hashing index is being resized', () => {
  it('is read from its old buckets, is healthy, and loses no file to a service', async () => {
    const path = copyOfDamagedTable('pending-bucket-resize');
    age(path, 0);
    const [rows, files] = [await readRows(path), readdirSync(join(path, 'a'))];
    expect(rows).toHaveLength(20);
    expect(await diagnoseTable(path)).toMatchObject({ findings: [], unchecked: [] });

    for (const service of [compactTable, clusterTable, cleanTable])
      await service(path, { ...SHARED, keepVersions: 1 });
    await expect(expirePartitions(path, { ...SHARED, olderThanDays: 1e-9 })).rejects.toThrow(
      /consistent-hashing/,
    );
    expect(readdirSync(join(path, 'a'))).toEqual(files);
    expect(await readRows(path)).toEqual(rows);
  });

  it('keeps its rows when the resize is rolled back', async () => {
    const path = copyOfDamagedTable('pending-bucket-resize');
    const rows = await readRows(path);
    rmSync(join(path, '.hoodie/20261231072651731.replacecommit.requested'));
    expect(await readRows(path)).toEqual(rows);
  });
});
