import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { openStorage } from '@laketender/storage/open-storage';
import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import {
  readFileListing,
  readRanges,
  readRecordIndex,
  readSecondaryIndex,
} from '@laketender/table-format/metadata-table/read-indexes';
import { loadTable, openTable } from '@laketender/table-format/table/hudi-table';
import { expect } from 'vitest';
import { dataFilesOf } from '../../../testing/cleaning.ts';
import { all, filesOf, intercepted, metadataOf, QUICK } from '../../../testing/stand-in-service.ts';
import { scratchFolder } from '../../../testing/tables.ts';

// What the tests of rollback and restore do to a table, and ask of it.

export const SHARED = { lock: { provider: 'filesystem' }, timezone: 'UTC', timing: QUICK };
export const ALONE = { ...SHARED, lock: { provider: 'none' } };
export const AFTER_A_CRASH = { ...ALONE, timing: { ...QUICK, ownExpiryMs: 0 } };
export const LONG_AGO = new Date('2020-01-01T00:00:00Z');

export function put(path, file, content = '', modified = new Date()) {
  mkdirSync(dirname(join(path, file)), { recursive: true });
  writeFileSync(join(path, file), content);
  utimesSync(join(path, file), modified, modified);
}

export async function timelineOf(path) {
  return (await loadTable(openStorage(path))).timeline;
}

/** Leaves an instant as if its writer had died just before the last file. By default, the last write. */
export async function uncomplete(path, pick = (timeline) => timeline.completedWrites.at(-1)) {
  const timeline = await timelineOf(path);
  const instant = pick(timeline);
  rmSync(join(path, timeline.pathOf(instant)));
  return instant.time;
}

/** What the indexes of keys and of partitions hold. */
export async function indexesOf(path) {
  const metadata = await metadataOf(path);
  if (!metadata) return null;
  const secondary = metadata.data.config.metadataPartitions.filter((name) => name.startsWith('secondary'));
  const sorted = async (records) =>
    (await all(records))
      .map((each) => JSON.stringify(each, (_, v) => (typeof v === 'bigint' ? `${v}` : v)))
      .sort();
  return {
    keys: await sorted(readRecordIndex(metadata)),
    values: await Promise.all(secondary.map((name) => sorted(readSecondaryIndex(metadata, name)))),
    ranges: await sorted(readRanges(metadata, 'partition_stats')),
  };
}

/** Nothing of these instants would count, even once they are older than the active timeline and pass for committed. */
export async function expectNoTraceOf(path, times, point) {
  const table = await openTable(path);
  const metadata = await metadataOf(path);
  const named = filesOf(path).filter((file) => times.some((time) => file.includes(time)));
  expect(named, point).toEqual([]);
  for (const each of metadata ? [table, metadata] : [table]) {
    expect(
      each.timeline.instants.filter(({ state }) => state !== 'completed'),
      point,
    ).toEqual([]);
    for (const slice of (await listFileGroups(each)).flatMap(({ slices }) => slices)) {
      const { blocks } = await readCommittedBlocks(each.storage, slice, (time) => times.includes(time));
      expect(blocks, point).toEqual([]);
    }
  }
  if (!metadata) return;
  const listed = [...(await readFileListing(metadata))].flatMap(([partition, files]) =>
    [...files.keys()].map((name) => joinPath(partition, name)),
  );
  expect(listed.sort(), point).toEqual(dataFilesOf(path));
}

/** The kinds of change that a service's steps are made of. */
const STEP =
  /^(\w+) .*\/table\/(\.hoodie\/metadata)?.*?\.(log|hfile|parquet|[a-z]+\.requested|[a-z]*commit|rollback|restore)(\.\d+_[\d-]+)?$/;

/** Runs a service, and gives the table as it would be had the process died before the first change of each kind. */
export async function deathsOf(path, run) {
  const deaths = new Map();
  let earlier = Promise.resolve();
  const storage = intercepted(new LocalStorage(path), (perform, description) => {
    const kind = STEP.exec(description)?.slice(1, 4).join();
    // One change at a time, so that a copy sees none half done.
    return (earlier = earlier.then(() => {
      if (kind && !deaths.has(kind)) {
        deaths.set(kind, { description, path: join(scratchFolder(), 'table') });
        execFileSync('cp', ['-al', path, deaths.get(kind).path]);
      }
      return perform();
    }));
  });
  await run(storage);
  return [...deaths.values()];
}
