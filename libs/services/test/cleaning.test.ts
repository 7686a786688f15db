import { existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { readCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf, readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { describe, expect, it } from 'vitest';
import { dataFilesOf, expectIndexesMatchStorage, LOCKED, planClean } from '../../../testing/cleaning.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { cleanTable, compactTable, createSavepoint, deleteSavepoint } from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { caseOf, copyOfTable, filesOf } from '../../../testing/tables.ts';

const clean = (path, settings) => cleanTable(path, { ...LOCKED, ...settings });
const pathsOf = ({ plans }) => plans.flatMap(({ paths }) => paths).sort();
const wouldClean = async (path, settings) => pathsOf(await clean(path, { ...settings, dryRun: true }));
const writesOf = async (path) => (await openTable(path)).timeline.completedWrites.map(({ time }) => time);

/** The files of the snapshot, as Hudi listed them. */
function currentFilesOf(name) {
  return caseOf(name)
    .latestFileSlices.flatMap(({ partition, baseFile, logFiles }) =>
      [baseFile, ...logFiles].map((file) => join(partition, file)),
    )
    .sort();
}

async function lastClean(path) {
  const table = await openTable(path);
  const instant = cleansOf(table).at(-1);
  return {
    plan: await readCleanPlan(table, instant),
    metadata: await readCleanMetadata(table, instant),
  };
}

/** Adds a `replacecommit` that drops the partition `west`. */
async function withWestDropped(name = 'v9_mor_replaced') {
  const path = copyOfTable(name);
  const { timeline } = await openTable(path);
  const time = instantTimeOf(wallTimeOf(timeline.newestTime) + 1);
  const { fileId } = caseOf(name).latestFileSlices.find(({ partition }) => partition === 'west');
  const metadata = { operationType: 'DELETE_PARTITION', partitionToReplaceFileIds: { west: [fileId] } };
  writeFileSync(
    join(path, timeline.layout.completedPath(time, 'replacecommit', time)),
    JSON.stringify(metadata),
  );
  return path;
}

describe('a clean', () => {
  it.each([6, ...inLongForm(8), 9])(
    'deletes replaced file groups as its dry run lists them, on version %i',
    async (version) => {
      const name = `v${version}_mor_replaced`;
      const path = copyOfTable(name);
      const [untouched, stored, writes] = [filesOf(path), dataFilesOf(path), await writesOf(path)];
      const replaced = stored.filter((file) => !currentFilesOf(name).includes(file));
      const bytes = replaced.reduce((sum, file) => sum + statSync(join(path, file)).size, 0);

      const dry = await clean(path, { keepCommits: 1, dryRun: true });
      expect(dry.plans).toMatchObject([
        { instant: null, paths: replaced, bytes, oldestReadable: writes.at(-1) },
      ]);
      expect(filesOf(path)).toEqual(untouched);

      const { receipts } = await clean(path, { keepCommits: 1 });
      expect(receipts).toMatchObject([
        { plannedBy: 'laketender', before: { files: replaced.length, bytes } },
      ]);
      expect(dataFilesOf(path)).toEqual(currentFilesOf(name));
      await expectIndexesMatchStorage(path);
      expect((await clean(path, { keepCommits: 1 })).status).toBe('nothing-to-do');
    },
  );

  it.each([...inLongForm(6), 9])(
    'removes column stats and bloom filters with their files, on version %i',
    async (version) => {
      const path = copyOfTable(`v${version}_mor_metadata_indexes`);
      const rows = await readRows(path);
      await compactTable(path, LOCKED);
      await clean(path, { keepVersions: 1 });
      const slices = await latestSlices(await openTable(path));
      expect(dataFilesOf(path)).toEqual(
        slices.map(({ partition, baseFile }) => join(partition, baseFile.name)).sort(),
      );
      await expectIndexesMatchStorage(path);
      expect(await readRows(path)).toEqual(rows);
    },
  );

  it('spares the last slice before the boundary, and deletes change data with its slice', async () => {
    const path = copyOfTable('v6_cow_cdc');
    const [first, second] = await writesOf(path);
    const updated = dataFilesOf(path)
      .filter((file) => file.includes(first))
      .map((file) => basename(file).split('_')[0]);
    const of = (time) =>
      dataFilesOf(path).filter((file) => updated.some((id) => file.includes(id)) && file.includes(time));
    expect(of(second).some((file) => file.endsWith('.cdc'))).toBe(true);

    expect(await wouldClean(path, { keepCommits: 3 })).toEqual([]);
    expect(await wouldClean(path, { keepCommits: 2 })).toEqual(of(first));
    expect(await wouldClean(path, { keepCommits: 1 })).toEqual([...of(first), ...of(second)].sort());
    expect(await wouldClean(path, { keepVersions: 3 })).toEqual(of(first));
    expect(await clean(path, {})).toMatchObject({ reason: expect.stringContaining('4 completed writes') });
  });

  it('says why there is nothing to clean', async () => {
    const reasonOf = async (path, settings) => {
      const { status, reason } = await clean(path, settings);
      expect(status).toBe('nothing-to-do');
      return reason;
    };
    const [plain, savepointed] = [copyOfTable('v6_cow_cdc'), copyOfTable('v9_cow_small_files')];
    expect(await reasonOf(plain, { keepCommits: 3 })).toMatch(/^The policy keeps .* commits, up to 3\.$/);
    expect(await reasonOf(plain, { keepVersions: 9 })).toMatch(/^The policy keeps .* file group, up to 9\.$/);

    for (const path of [plain, savepointed]) await clean(path, { keepVersions: 1 });

    expect(await reasonOf(plain, { keepVersions: 1 })).toBe('No file slice has been superseded.');
    expect(await reasonOf(savepointed, { keepVersions: 1 })).toMatch(/^Savepoints keep .*: \d{17}\.$/);
  });

  it('keeps what a consumer has not read, and says so', async () => {
    const path = copyOfTable('v6_cow_cdc');
    const [, , keepFrom] = await writesOf(path);
    const outcome = await clean(path, { keepVersions: 1, keepFrom, dryRun: true });
    expect(pathsOf(outcome)).toEqual(await wouldClean(path, { keepCommits: 2 }));
    expect(outcome.reason).toContain(keepFrom);
  });

  it('cleans an idle table by hours only if it keeps commits too', async () => {
    const path = copyOfTable('v9_mor_replaced');
    expect((await clean(path, { keepHours: 0 })).reason).toContain('No write is from the last 0 h');
    expect(await wouldClean(path, { keepHours: 1e6, keepCommits: 1 })).toEqual([]);
    expect((await clean(path, { keepHours: 0, keepCommits: 1 })).status).toBe('done');
  });

  it('counts the hours of a slow write on table version 6 from the time of its completed file', async () => {
    const path = copyOfTable('v6_mor_replaced');
    const settings = { keepHours: 1, keepCommits: 1 };
    expect(await wouldClean(path, settings)).not.toEqual([]);

    const { timeline } = await openTable(path);
    const first = timeline.completedWrites.find(({ action }) => action === 'replacecommit');
    utimesSync(join(path, timeline.pathOf(first)), new Date(), new Date());

    expect(await wouldClean(path, settings)).toEqual([]);
  });

  it('gives each batch a boundary that is true if no further batch follows', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const [, , , overwrite, last] = await writesOf(path);
    const { receipts } = await clean(path, { keepCommits: 1, batchFiles: 3 });
    const table = await openTable(path);
    const cleans = await Promise.all(cleansOf(table).map((each) => readCleanMetadata(table, each)));

    expect(Math.max(...receipts.map(({ before }) => before.files))).toBeLessThanOrEqual(3);
    expect(cleans.slice(-2)).toMatchObject([
      { earliestCommitToRetain: overwrite, lastCompletedWrite: '' },
      { earliestCommitToRetain: last, lastCompletedWrite: last },
    ]);
    expect(dataFilesOf(path)).toEqual(currentFilesOf('v9_mor_replaced'));
  });

  it("never moves Hudi's limit on time travel back", async () => {
    const path = copyOfTable('v6_mor_replaced');
    const writes = await writesOf(path);
    await createSavepoint(path, { ...LOCKED, instant: writes[0] });
    await clean(path, { keepCommits: 1 });
    await deleteSavepoint(path, { ...LOCKED, instant: writes[0] });
    expect((await clean(path, { keepCommits: 2 })).status).toBe('done');
    expect((await lastClean(path)).metadata.earliestCommitToRetain).toBe(writes.at(-1));
  });

  it("keeps Hudi's archiver from a replacement whose files a savepoint keeps", async () => {
    const path = copyOfTable('v8_mor_replaced');
    const [, , clustering, overwrite] = await writesOf(path);
    await createSavepoint(path, { ...LOCKED, instant: clustering });
    await clean(path, { keepVersions: 1 });
    const { plan } = await lastClean(path);
    expect([...plan.files.keys()]).toEqual(['east']);
    expect(plan).toMatchObject({
      earliestToRetain: { time: overwrite, action: 'replacecommit' },
      extraMetadata: { savepointed_timestamps: clustering },
    });
  });

  it("spares a pending compaction's inputs", async () => {
    const path = copyOfTable('v8_mor_pending');
    expect(await wouldClean(path, { keepVersions: 1 })).toEqual([]);
    await compactTable(path, { ...LOCKED, pendingOnly: true });
    expect(await wouldClean(path, { keepVersions: 1 })).not.toEqual([]);
  });

  it('is held back by a pending write, and names it', async () => {
    const path = copyOfTable('v8_mor_failed_write');
    await compactTable(path, LOCKED);
    const [{ time }] = (await openTable(path)).timeline.pendingWrites;
    const outcome = await clean(path, { keepVersions: 1 });
    expect(outcome).toMatchObject({ status: 'nothing-to-do', reason: expect.stringContaining(time) });
  });

  it('keeps the slice before one whose base file is lost', async () => {
    const path = copyOfTable('v6_mor_change_capture');
    const [{ partition, fileId, baseFile }] = caseOf('v6_mor_change_capture').latestFileSlices;
    expect((await wouldClean(path, { keepVersions: 1 })).join()).toContain(fileId);
    rmSync(join(path, partition, baseFile));
    await expect(wouldClean(path, { keepVersions: 1 })).rejects.toThrow(/held by the finding damaged-file/);
  });

  it('plans again if a savepoint is made while it lists the table', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const [, instant] = await writesOf(path);
    const stored = dataFilesOf(path);
    let savepoint;
    const storage = intercepted(new LocalStorage(path), async (perform) => {
      await (savepoint ??= createSavepoint(path, { ...LOCKED, instant }));
      return perform();
    });
    expect((await clean(path, { keepVersions: 1, storage })).status).toBe('nothing-to-do');
    expect([(await savepoint).status, dataFilesOf(path)]).toEqual(['done', stored]);
  });

  it('works without a metadata table', async () => {
    const path = copyOfTable('v6_mor_no_mdt');
    await compactTable(path, LOCKED);
    await clean(path, { keepVersions: 1 });
    expect(dataFilesOf(path).filter((file) => file.includes('.log.'))).toEqual([]);
    expect(existsSync(join(path, '.hoodie/metadata'))).toBe(false);
  });
});

describe('a dropped partition', () => {
  it('goes from storage and from the metadata table', async () => {
    const path = await withWestDropped();
    const dry = await clean(path, { keepVersions: 1, dryRun: true });
    const { receipts } = await clean(path, { keepVersions: 1 });
    expect([...dry.plans, ...receipts].map(({ droppedPartitions }) => droppedPartitions)).toEqual([
      ['west'],
      ['west'],
    ]);
    expect(readdirSync(path).sort()).toEqual(['.hoodie', 'east']);
    await expectIndexesMatchStorage(path);
  });

  it("stays if it holds a file that is not Hudi's", async () => {
    const path = await withWestDropped();
    writeFileSync(join(path, 'west/notes.txt'), 'mine');
    await clean(path, { keepVersions: 1 });
    expect(readdirSync(join(path, 'west'))).toEqual(
      expect.arrayContaining(['notes.txt', '.hoodie_partition_metadata']),
    );
    await expectIndexesMatchStorage(path);
  });
});

describe("a writer's plan", () => {
  it('is run in this table, though it names the folder that the table was copied from', async () => {
    const [path, original] = [copyOfTable('v8_mor_replaced'), copyOfTable('v8_mor_replaced')];
    const [untouched, files] = [filesOf(original), await wouldClean(path, { keepCommits: 1 })];
    const instant = await planClean(path, files, original);
    const { receipts } = await clean(path, { pendingOnly: true, keepVersions: 1 });
    expect(receipts).toMatchObject([{ instant, plannedBy: 'writer', before: { files: files.length } }]);
    expect(filesOf(original)).toEqual(untouched);
    await expectIndexesMatchStorage(path);
  });

  it('is resumed where Hudi has deleted a base file and left its logs', async () => {
    const path = copyOfTable('v9_mor_change_capture');
    const [first, , compaction] = await writesOf(path);
    await compactTable(path, LOCKED);
    await createSavepoint(path, { ...LOCKED, instant: first });
    const files = await wouldClean(path, { keepVersions: 1 });
    await planClean(path, files);
    rmSync(
      join(
        path,
        files.find((file) => file.endsWith(`${compaction}.parquet`)),
      ),
    );
    expect((await clean(path, { pendingOnly: true })).receipts).toMatchObject([
      { before: { files: files.length - 1 } },
    ]);
  });

  it.each([
    ['holds current rows', ([current]) => current],
    ['is no data file', () => 'east/.hoodie_partition_metadata'],
    ['is no partition of this table', ([current]) => `.hoodie/metadata/files/${basename(current)}`],
    ['is outside the partition', ([current]) => `../other/${basename(current)}`],
  ])('is refused if it names a file that %s', async (cause, fileOf) => {
    const path = copyOfTable('v9_mor_replaced');
    await planClean(path, [fileOf(currentFilesOf('v9_mor_replaced'))]);
    const untouched = filesOf(path);
    await expect(clean(path, {})).rejects.toMatchObject({
      exitStatus: 3,
      message: expect.stringContaining(cause),
    });
    expect(filesOf(path)).toEqual(untouched);
  });

  it("is refused if it names a savepoint's file", async () => {
    const path = copyOfTable('v6_cow_cdc');
    const files = await wouldClean(path, { keepCommits: 2 });
    await createSavepoint(path, { ...LOCKED, instant: (await writesOf(path))[0] });
    await planClean(path, files);
    await expect(clean(path, {})).rejects.toThrow('which a savepoint keeps');
  });
});

describe('a refusal', () => {
  it('holds cleaning until the Spark engine has verified its commit', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const mark = join(path, '.hoodie/.laketender/unverified/20240101000000000');
    mkdirSync(join(mark, '..'), { recursive: true });
    writeFileSync(mark, '');
    await expect(clean(path, { keepCommits: 1 })).rejects.toMatchObject({
      exitStatus: 3,
      message: expect.stringContaining('20240101000000000'),
    });
    rmSync(mark);
    expect((await clean(path, { keepCommits: 1 })).status).toBe('done');
  });

  it.each([
    [{ keepCommits: 0 }, 'keepCommits must be a whole number'],
    [{ keepVersions: 1.5 }, 'keepVersions must be a whole number'],
    [{ keepHours: NaN }, 'keepHours must be at least 0'],
    [{ batchFiles: 0 }, 'batchFiles must be a whole number'],
    [{ keepVersions: 1, keepHours: 1 }, 'keepVersions goes with neither'],
    [{ keepFrom: '2024-01-01' }, 'keepFrom must be an instant time'],
    [{ keepFrom: '20241301000000' }, 'keepFrom must be an instant time'],
    [{ index: 'BUCKET' }, 'the index BUCKET was declared'],
  ])('names what is wrong with %j', async (settings, cause) => {
    await expect(clean(copyOfTable('v6_cow_cdc'), settings)).rejects.toThrow(cause);
  });
});

// Where it stops as it takes the lock or tidies up, a clean is no different from a compaction.
it.each([[6, /deltacommit$|files|clean$/, 3], ...inLongForm([9, /clean|west|deltacommit$/, 8])])(
  'finishes a clean wherever it stops, on version %i',
  async (version, points, count) => {
    const name = `v${version}_mor_replaced`;
    const seen = new Set();
    for (;;) {
      const path = await withWestDropped(name);
      const { promise: frozen, resolve: freeze } = resolvable();
      const { promise: thawed, resolve: thaw } = resolvable();
      const run = { hasFrozen: false };
      const storage = intercepted(new LocalStorage(path), async (perform, description) => {
        // One change of each kind stands for the rest.
        const kind = description.replace(path, '').replace(/[0-9a-f]{8}-[\w-]+|\d+/g, '#');
        if (!run.hasFrozen && points.test(kind) && !seen.has(kind)) {
          run.hasFrozen = true;
          seen.add(kind);
          freeze(kind);
        }
        if (run.hasFrozen) await thawed;
        return perform();
      });
      const first = clean(path, { keepVersions: 1, storage });
      const point = await Promise.race([frozen, first.then(() => null)]);
      if (point === null) break;

      await clean(path, { keepVersions: 1, timing: { ...LOCKED.timing, ownExpiryMs: 0 } });
      const cleans = cleansOf(await openTable(path));
      expect(cleans, point).toMatchObject([{ state: 'completed' }]);
      expect(dataFilesOf(path), point).toEqual(
        currentFilesOf(name).filter((file) => file.startsWith('east')),
      );
      expect(existsSync(join(path, 'west')), point).toBe(false);
      await expectIndexesMatchStorage(path);

      const finished = filesOf(path);
      thaw();
      await Promise.allSettled([first]);
      expect(filesOf(path), point).toEqual(finished);
    }
    expect(seen.size).toBeGreaterThanOrEqual(count);
  },
);

function resolvable() {
  let resolve;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}

it('takes no time on version 6 that a writer may have drawn, and not yet put on the timeline', async () => {
  const path = copyOfTable('v6_cow_cdc');

  const { receipts } = await cleanTable(path, { ...LOCKED, timezone: 'UTC', keepVersions: 1 });

  const plan = statSync(join(path, `.hoodie/${receipts[0].instant}.clean.requested`));
  expect(wallTimeOf(receipts[0].instant)).toBeLessThanOrEqual(plan.mtimeMs - 9000);
});
