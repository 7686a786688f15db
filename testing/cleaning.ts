import { writeFileSync } from 'node:fs';
import { basename, join, parse } from 'node:path';
import { encodeCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { indexKeys } from '@laketender/table-format/metadata-table/keys';
import {
  readBloomFilters,
  readFileListing,
  readRanges,
} from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { expect } from 'vitest';
import { all, filesOf, metadataOf, QUICK } from './stand-in-service.ts';

export const LOCKED = { lock: { provider: 'filesystem' }, timing: QUICK };

/** Base, log and change data files, relative to the table. */
export function dataFilesOf(path) {
  return filesOf(path).filter((file) => !/\.hoodie|\.crc$|\.txt$/.test(file));
}

/** The metadata table lists the partitions and files on storage, and indexes no others. */
export async function expectIndexesMatchStorage(path) {
  const [metadata, stored] = [await metadataOf(path), dataFilesOf(path)];
  const listing = await readFileListing(metadata);
  const partitions = filesOf(path)
    .filter((file) => /^(\w+\/)?\.hoodie_partition_metadata$/.test(file))
    .map((file) => parse(file).dir);
  const listed = [...listing].flatMap(([partition, files]) =>
    [...files.keys()].map((name) => join(partition, name)),
  );
  expect([[...listing.keys()].sort(), listed.sort()]).toEqual([partitions.sort(), stored]);

  const subjectsOf = async (index) => (await all(readRanges(metadata, index))).map(({ subject }) => subject);
  expect(stored.map((file) => basename(file))).toEqual(
    expect.arrayContaining(await subjectsOf('column_stats')),
  );
  expect(partitions).toEqual(expect.arrayContaining(await subjectsOf('partition_stats')));
  const keys = await indexKeys();
  const filters = (await all(readBloomFilters(metadata))).map(({ key }) => key);
  const bases = stored.filter((file) => file.endsWith('.parquet'));
  const owed = metadata.data.config.metadataPartitions.includes('bloom_filters') ? bases : [];
  expect(filters.sort()).toEqual(
    owed.map((file) => keys.bloomFilter(parse(file).dir, basename(file))).sort(),
  );
}

/** Leaves a plan pending as a writer would, for a table at `location`. Gives its time. */
export async function planClean(path, paths, location = path) {
  const { timeline } = await openTable(path);
  const time = instantTimeOf(wallTimeOf(timeline.newestTime) + 1);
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
    encodeCleanPlan(plan, location),
  );
  return time;
}
