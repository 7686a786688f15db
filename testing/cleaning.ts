import { writeFileSync } from 'node:fs';
import { basename, join, parse } from 'node:path';
import * as format from '@laketender/table-format';
import { expect } from 'vitest';
import { all, filesOf, metadataOf, QUICK } from '../libs/table-format/test/stand-in-service.ts';

export const LOCKED = { lock: { provider: 'filesystem' }, timing: QUICK };

/** Base, log and change data files, relative to the table. */
export function dataFilesOf(path) {
  return filesOf(path).filter((file) => !/\.hoodie|\.crc$|\.txt$/.test(file));
}

/** The metadata table lists the partitions and files on storage, and indexes no others. */
export async function expectIndexesMatchStorage(path) {
  const [metadata, stored] = [await metadataOf(path), dataFilesOf(path)];
  const listing = await format.readFileListing(metadata);
  const partitions = filesOf(path)
    .filter((file) => /^(\w+\/)?\.hoodie_partition_metadata$/.test(file))
    .map((file) => parse(file).dir);
  const listed = [...listing].flatMap(([partition, files]) =>
    [...files.keys()].map((name) => join(partition, name)),
  );
  expect([[...listing.keys()].sort(), listed.sort()]).toEqual([partitions.sort(), stored]);

  const subjectsOf = async (index) =>
    (await all(format.readRanges(metadata, index))).map(({ subject }) => subject);
  expect(stored.map((file) => basename(file))).toEqual(
    expect.arrayContaining(await subjectsOf('column_stats')),
  );
  expect(partitions).toEqual(expect.arrayContaining(await subjectsOf('partition_stats')));
  const keys = await format.indexKeys();
  const filters = (await all(format.readBloomFilters(metadata))).map(({ key }) => key);
  const bases = stored.filter((file) => file.endsWith('.parquet'));
  const owed = metadata.data.config.metadataPartitions.includes('bloom_filters') ? bases : [];
  expect(filters.sort()).toEqual(
    owed.map((file) => keys.bloomFilter(parse(file).dir, basename(file))).sort(),
  );
}

/** Leaves a plan pending as a writer would, for a table at `location`. Gives its time. */
export async function planClean(path, paths, location = path) {
  const { timeline } = await format.openTable(path);
  const time = format.instantTimeOf(format.wallTimeOf(timeline.newestTime) + 1);
  const files = new Map();
  for (const file of paths)
    files.set(parse(file).dir, [...(files.get(parse(file).dir) ?? []), basename(file)]);
  const plan = {
    policy: 'KEEP_LATEST_FILE_VERSIONS',
    earliestToRetain: null,
    lastCompletedWrite: timeline.completedWrites.at(-1).time,
    files,
    droppedPartitions: [],
    extraMetadata: {},
  };
  writeFileSync(
    join(path, timeline.layout.pendingPath(time, 'clean', 'requested')),
    format.encodeCleanPlan(plan, location),
  );
  return time;
}
