import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { openArchive } from '@laketender/table-format/archive/open-archive';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { encodeCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { describe, expect, it } from 'vitest';
import { dyingStorage } from '../../../testing/dying-storage.ts';
import { readRows } from '../../../testing/rows.ts';
import { archiveTable, cleanTable, compactTable, maintainMetadata } from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { copyOfTable, filesOf, scratchFolder } from '../../../testing/tables.ts';

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC', timing: { ownExpiryMs: 0, readerStartMs: 0 } };
const TWO = { ...ALONE, keepMin: 2, keepMax: 2 };
const timeOf = (hour) => instantTimeOf(Date.UTC(2024, 0, 1, hour));
const times = (instants) => instants.map(({ time }) => time);
const activeIn = async (path) => (await openTable(path)).timeline.instants;
const archivedIn = async (path, range) => readArchivedInstants(await openTable(path), range);

/** A copy-on-write table without data, whose commit number n is at hour n. */
function bareTable(version, commits) {
  const path = scratchFolder();
  const folder = join(path, version === 6 ? '.hoodie' : '.hoodie/timeline');
  mkdirSync(folder, { recursive: true });
  const properties = [
    'name=bare',
    `version=${version}`,
    `checksum=${crc32('.bare')}`,
    'timeline.timezone=UTC',
  ];
  writeFileSync(
    join(path, '.hoodie/hoodie.properties'),
    properties.map((line) => `hoodie.table.${line}\n`).join(''),
  );
  const add = (name, content = '') => writeFileSync(join(folder, name), content);
  const completedName = (hour, action, done = hour + 0.5) =>
    `${timeOf(hour)}${version === 6 ? '' : `_${instantTimeOf(Date.UTC(2024, 0, 1) + done * 3_600_000)}`}.${action}`;
  for (const hour of commits) add(completedName(hour, 'commit'));
  return { path, folder, add, completedName };
}

const upTo = (count) => Array.from({ length: count }, (_, hour) => hour);

describe.each([6, 9])('on table version %i', (version) => {
  it('archives what its dry run says, up to a savepoint, and changes no row', async () => {
    const path = copyOfTable(`v${version}_cow_small_files`);
    const beside = { ...TWO, lock: { provider: 'filesystem' } };
    expect((await archiveTable(path, beside)).reason).toMatch(/metadata table has never been compacted/);
    await maintainMetadata(path, { ...ALONE, force: true });
    const [files, rows, { timeline }] = [filesOf(path), await readRows(path), await openTable(path)];
    const old = timeline.instants.slice(0, 3);
    const commits = await Promise.all(old.map((instant) => timeline.commitMetadata(instant)));
    const { plans } = await archiveTable(path, { ...TWO, dryRun: true });
    expect(filesOf(path)).toEqual(files);

    const outcome = await archiveTable(path, TWO);

    expect(outcome).toMatchObject({ plans, reason: expect.stringContaining('has a savepoint') });
    expect(outcome.receipts.map(({ step }) => step)).toEqual(['archival', 'metadata-archival']);
    expect(await activeIn(path)).toEqual(timeline.instants.slice(3));
    const archived = await archivedIn(path, { withCommits: true });
    expect(times(archived)).toEqual(times(old));
    const pathsOf = (commit) =>
      Object.values(commit.partitionToWriteStats).flatMap((stats) => stats.map((stat) => stat.path));
    expect(archived.map(({ commit }) => pathsOf(commit))).toEqual(commits.map(pathsOf));
    expect(await readRows(path)).toEqual(rows);
  });

  it('lets a listing that met a pending file end before any completed file goes', async () => {
    const { path, add } = bareTable(version, upTo(5));
    for (const hour of upTo(5)) add(`${timeOf(hour)}.commit.requested`);
    const deletes = [];
    const storage = intercepted(openWritableStorage(path), (change, what) => {
      const [, state] = /^delete .*\d\.commit(\.requested)?$/.exec(what) ?? [null, null];
      if (state !== null) deletes.push({ isPending: state !== undefined, at: performance.now() });
      return change();
    });

    await archiveTable(path, { ...TWO, storage, timing: { readerStartMs: 300 } });

    expect(deletes.map(({ isPending }) => isPending)).toEqual([true, true, true, false, false, false]);
    expect(deletes[3].at - deletes[2].at).toBeGreaterThan(290);
  });

  it('keeps a replacement until its files are cleaned', async () => {
    const path = copyOfTable(`v${version}_mor_replaced`);
    const rows = await readRows(path);
    await compactTable(path, ALONE);
    await maintainMetadata(path, { ...ALONE, force: true });
    expect((await archiveTable(path, TWO)).reason).toMatch(/replaced are not cleaned yet/);
    expect((await activeIn(path))[0].action).toBe('replacecommit');
    await cleanTable(path, { ...ALONE, keepVersions: 1 });
    await archiveTable(path, TWO);
    expect((await archivedIn(path)).filter(({ action }) => action === 'replacecommit')).toHaveLength(2);
    expect(await readRows(path)).toEqual(rows);
  });

  it("reads Hudi's archive whole and in pages", async () => {
    const path = copyOfTable(`v${version}_mor_archived`);
    const all = await archivedIn(path, { withCommits: true });
    expect(all.filter(({ commit }) => commit)[0].commit.operationType).toBe('INSERT');
    expect(all.length).toBeGreaterThan(4);
    expect(times(await archivedIn(path, { after: all[0].time, limit: 1 }))).toEqual([all[1].time]);
    const page = await archivedIn(path, { before: all.at(-1).time, limit: 2, newestFirst: true });
    expect(times(page)).toEqual([all.at(-2).time, all.at(-3).time]);
  });
});

describe.each([6, 9])('on a bare timeline of table version %i', (version) => {
  it('waits for more than 30 writes, and then keeps 20', async () => {
    const { path, add, completedName } = bareTable(version, upTo(30));
    expect(await archiveTable(path, ALONE)).toMatchObject({
      status: 'nothing-to-do',
      reason: expect.stringContaining('above 30'),
    });
    add(completedName(30, 'commit'));
    await archiveTable(path, ALONE);
    expect(times(await archivedIn(path))).toEqual(upTo(11).map(timeOf));
  });

  it('keeps a write before a pending one', async () => {
    const { path, add } = bareTable(version, [0, 1, 2, 4, 5, 6]);
    add(`${timeOf(3)}.commit.requested`);
    expect((await archiveTable(path, TWO)).reason).toContain(`${timeOf(3)} is pending`);
    expect(times(await archivedIn(path))).toEqual([0, 1].map(timeOf));
  });

  it('keeps what the last clean retained, and one write more', async () => {
    const { path, add, completedName } = bareTable(version, upTo(8));
    const clean = {
      time: timeOf(8),
      durationMs: 1,
      lastCompletedWrite: timeOf(7),
      partitions: [],
      extraMetadata: {},
    };
    add(completedName(8, 'clean'), encodeCleanMetadata({ ...clean, earliestCommitToRetain: timeOf(4) }));
    expect((await archiveTable(path, TWO)).reason).toContain('retains 4 commits');
    expect(times(await archivedIn(path))).toEqual([0, 1, 2].map(timeOf));
    expect(await archiveTable(path, { ...TWO, keepHours: 10 ** 6 })).toMatchObject({
      status: 'nothing-to-do',
    });
  });

  it('stays in few files over many runs', async () => {
    const { path, folder } = bareTable(version, upTo(25));
    for (let kept = 24; kept >= 2; kept--)
      await archiveTable(path, { ...ALONE, keepMin: kept, keepMax: kept });
    expect(times(await archivedIn(path))).toEqual(upTo(23).map(timeOf));
    // Two merged files, three small ones, three manifests and the version.
    expect(readdirSync(join(folder, version === 6 ? 'archived' : 'history'))).toHaveLength(
      version === 6 ? 1 : 9,
    );
  });

  it('loses and doubles no instant, wherever it dies', async () => {
    for (let point = 0; ; point++) {
      const { path, add } = bareTable(version, upTo(4));
      add(`${timeOf(0)}.commit.requested`);
      let changes = 0;
      const storage = dyingStorage(path, () => changes++ === point);
      await archiveTable(path, { ...TWO, storage }).catch((error) =>
        expect(error.message).toContain('killed'),
      );
      if (changes <= point) return expect(point).toBeGreaterThan(5);
      const everything = async () => [...(await archivedIn(path)), ...(await activeIn(path))];
      expect(times(await everything()), `change ${point}`).toEqual(upTo(4).map(timeOf));
      expect((await activeIn(path)).filter(({ state }) => state !== 'completed')).toEqual([]);

      await archiveTable(path, TWO);

      const stored = [];
      for await (const { time } of openArchive(await openTable(path)).scan({ isWanted: () => true }))
        stored.push(time);
      expect([stored, times(await activeIn(path))], `change ${point}`).toEqual([
        [0, 1].map(timeOf),
        [2, 3].map(timeOf),
      ]);
    }
  });
});

it('keeps a write that completed after a pending one began', async () => {
  const { path, add, completedName } = bareTable(9, [0, 2, 4, 5, 6]);
  add(completedName(1, 'commit', 3.5));
  add(`${timeOf(3)}.commit.requested`);
  await archiveTable(path, TWO);
  expect(times(await archivedIn(path))).toEqual([timeOf(0)]);
});

it('archives nothing on top of a damaged history, and names the file', async () => {
  const { path, folder } = bareTable(9, upTo(6));
  await archiveTable(path, { ...ALONE, keepMin: 4, keepMax: 4 });
  const manifest = join(folder, 'history/manifest_1');
  writeFileSync(manifest, readFileSync(manifest, 'utf8').replace(/"\d+_\d+_0/, '"../../x'));
  await expect(archiveTable(path, TWO)).rejects.toThrow(`${manifest} is damaged`);
  rmSync(manifest);
  await expect(archiveTable(path, TWO)).rejects.toThrow(manifest);
  expect(await activeIn(path)).toHaveLength(4);
});

it('refuses bounds that cannot be kept', async () => {
  const { path } = bareTable(9, upTo(3));
  await expect(archiveTable(path, { ...ALONE, keepMin: 1 })).rejects.toThrow(/at least 2/);
  await expect(archiveTable(path, { ...ALONE, keepMin: 5, keepMax: 4 })).rejects.toThrow(/\(4\) is below/);
});
