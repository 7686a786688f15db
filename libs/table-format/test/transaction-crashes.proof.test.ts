import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LaketenderError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { StorageError } from '@laketender/storage/storage-error';
import { describe, expect, it } from 'vitest';
import { IS_LONG, sampleOf } from '../../../testing/proof/form.ts';
import {
  compact,
  contentsOf,
  filesOf,
  intercepted,
  latestBaseFiles,
  listedBaseFiles,
  metadataOf,
} from '../../../testing/stand-in-service.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { readRanges } from '../src/metadata-table/read-indexes.ts';
import { openTable } from '../src/table/hudi-table.ts';

// Each run has its own write token, so that the files of a dead attempt differ from those of the next.
const [FIRST, SECOND, THIRD] = ['1-0-0', '22-0-0', '333-0-0'];
const AFTER_EXPIRY = { ownExpiryMs: 0 };

/** Starts a compaction that freezes before the first change that `isPoint` picks. Null if it picks none. */
async function frozenAt(path, isPoint, options) {
  const frozen = reason();
  const thawed = reason();
  let count = 0;
  let hasFrozen = false;
  const storage = intercepted(new LocalStorage(path), async (perform, description) => {
    if (!hasFrozen && isPoint(count++, description)) {
      hasFrozen = true;
      frozen.resolve(description);
      await thawed.promise;
    }
    return perform();
  });
  const run = compact(path, { ...options, storage });
  const description = await Promise.race([frozen.promise, run.then(() => null)]);
  const thaw = () => {
    thawed.resolve();
    return run.catch((error) => error);
  };
  return description && { description, thaw };
}

function reason() {
  let resolve;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}

async function expectOldOrNewState(path, old, point) {
  const { timeline } = await openTable(path);
  const isNew = timeline.completedWrites.some(({ action }) => action === 'commit');
  const state = { latest: await latestBaseFiles(path), listed: await listedBaseFiles(path) };
  if (!isNew) return expect(state, point).toEqual(old);
  for (const name of state.latest) expect(state.listed.join(), point).toContain(name);
}

async function expectCompactedOnce(path, before, point) {
  const { timeline } = await openTable(path);
  const metadata = await metadataOf(path);
  const commits = timeline.completedWrites.filter(({ action }) => action === 'commit');
  expect(commits, point).toHaveLength(1);
  expect([...timeline.pendingWrites, ...metadata.timeline.pendingWrites], point).toEqual([]);
  const [{ time }] = commits;

  const added = filesOf(path).filter((file) => !before.includes(file));
  const stats = Object.values((await timeline.commitMetadata(commits[0])).partitionToWriteStats).flat();
  const written = stats.map((stat) => stat.path).sort();
  const metadataCommit = await metadata.timeline.commitMetadata(metadata.timeline.writeAt(time));
  const logs = Object.values(metadataCommit.partitionToWriteStats)
    .flat()
    .map((stat) => `.hoodie/metadata/${stat.path}`);
  const timelineFiles = [commits[0], metadata.timeline.writeAt(time)].flatMap(({ files }, table) =>
    Object.values(files).map((name) => join(table ? '.hoodie/metadata' : '', timeline.layout.folder, name)),
  );
  // On table version 6, cancelled blocks stay in the metadata table's logs until Hudi compacts it.
  const isCancelledLog = (file) =>
    !timeline.layout.hasCompletionTimes && /^\.hoodie\/metadata\/\w+\/\..*\.log\./.test(file);
  const stray = added.filter(
    (file) => ![...written, ...logs, ...timelineFiles].includes(file) && !isCancelledLog(file),
  );
  expect(stray, point).toEqual([]);
  expect(readdirSync(join(path, '.hoodie/.temp')), point).toEqual([]);

  const onStorage = filesOf(path).filter((file) => file.endsWith('.parquet'));
  expect(await listedBaseFiles(path), point).toEqual(
    onStorage.map((file) => `${file} ${statSync(join(path, file)).size}`),
  );
  const indexed = [];
  for await (const { subject } of readRanges(metadata, 'column_stats')) {
    if (subject.endsWith(`_${time}.parquet`)) indexed.push(subject);
  }
  const hasStats = metadata.data.config.metadataPartitions.includes('column_stats');
  expect(indexed.sort(), point).toEqual(hasStats ? written.map((file) => file.split('/').at(-1)).sort() : []);
}

async function freshCopy(name) {
  const path = copyOfTable(name);
  const old = { latest: await latestBaseFiles(path), listed: await listedBaseFiles(path) };
  return { path, before: filesOf(path), old };
}

const STRIDE = IS_LONG ? 1 : 17;

// Table versions 8 and 9 make the same changes in the same order.
describe.each(sampleOf(['v6_mor_backlog', 'v9_mor_backlog'], 1, 'compactions to stop'))(
  'a compaction of %s',
  (name) => {
    it('is finished by the next run wherever it stops, and changes nothing when it thaws', async () => {
      let point = 0;
      for (; ; point += STRIDE) {
        const { path, before, old } = await freshCopy(name);
        const frozen = await frozenAt(path, (count) => count === point, { token: FIRST });
        if (!frozen) break;
        await expectOldOrNewState(path, old, frozen.description);

        await compact(path, { token: SECOND, timing: AFTER_EXPIRY });
        await expectCompactedOnce(path, before, frozen.description);

        const finished = contentsOf(path);
        await frozen.thaw();
        expect(contentsOf(path), frozen.description).toEqual(finished);
      }
      expect(point).toBeGreaterThan(20);
    });

    it('is finished by a third run when the second stops while rolling the first back', async () => {
      const isDataCommit = (_, description) => /^create .*\.commit$/.test(description);
      const isPastRollback = (description) => description.includes('.marker.MERGE');
      let point = 0;
      for (; ; point += STRIDE) {
        const { path, before, old } = await freshCopy(name);
        await frozenAt(path, isDataCommit, { token: FIRST });
        const frozen = await frozenAt(path, (count) => count === point, {
          token: SECOND,
          timing: AFTER_EXPIRY,
        });
        if (!frozen || isPastRollback(frozen.description)) break;
        await expectOldOrNewState(path, old, frozen.description);

        await compact(path, { token: THIRD, timing: AFTER_EXPIRY });
        await expectCompactedOnce(path, before, frozen.description);

        const finished = contentsOf(path);
        await frozen.thaw();
        expect(contentsOf(path), frozen.description).toEqual(finished);
      }
      expect(point).toBeGreaterThan(12);
    });

    it.each(['before', 'after'])('cleans up when any one change fails %s taking effect', async (when) => {
      let point = 0;
      for (; ; point += STRIDE) {
        const { path, before, old } = await freshCopy(name);
        let count = 0;
        let failed;
        const storage = intercepted(new LocalStorage(path), async (perform, description) => {
          if (count++ !== point) return perform();
          failed = description;
          if (when === 'after') await perform();
          throw new StorageError('write', description, Object.assign(new Error(), { code: 'ENOSPC' }));
        });
        const outcome = await compact(path, { token: FIRST, storage, timing: AFTER_EXPIRY }).catch(
          (error) => error,
        );
        if (!failed) break;

        await expectOldOrNewState(path, old, failed);
        const { timeline } = await openTable(path);
        if (!timeline.completedWrites.some(({ action }) => action === 'commit')) {
          expect(outcome, failed).toBeInstanceOf(LaketenderError);
          expect(outcome.message, failed).toContain('the disk is full');
          expect(
            timeline.pendingWrites.filter(({ state }) => state === 'inflight'),
            failed,
          ).toEqual([]);
          expect(
            filesOf(path).filter((file) => file.includes(FIRST)),
            failed,
          ).toEqual([]);
          expect(existsSync(join(path, '.hoodie/lock')), failed).toBe(false);
        }

        await compact(path, { token: SECOND, timing: AFTER_EXPIRY });
        await expectCompactedOnce(path, before, failed);
      }
      expect(point).toBeGreaterThan(20);
    });
  },
);
