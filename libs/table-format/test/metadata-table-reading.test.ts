import { readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError } from '@laketender/common/errors';
import { withFile } from '@laketender/storage/storage';
import { describe, expect, it } from 'vitest';
import { all, filesOf, metadataOf } from '../../../testing/stand-in-service.ts';
import { copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';
import { latestSlices } from '../src/file-system-view/file-groups.ts';
import { scanLogFile } from '../src/log/log-block.ts';
import { fileGroupIndex, indexKeys } from '../src/metadata-table/keys.ts';
import {
  readBloomFilters,
  readFileListing,
  readRanges,
  readRecordIndex,
  readSecondaryIndex,
} from '../src/metadata-table/read-indexes.ts';
import { recordSchemaOf } from '../src/metadata-table/record.ts';

const rowsOf = (name) => expectedLinesOf(name).map((line) => JSON.parse(line));

it.each([
  'v6_cow_small_files',
  'v6_mor_metadata_indexes',
  'v6_mor_pending',
  'v6_mor_replaced',
  'v8_mor_metadata_indexes',
  'v8_mor_rolled_back',
  'v9_mor_hive_partitions',
  'v9_mor_metadata_indexes',
  'v9_mor_rolled_back',
])('lists the data files of %s as storage has them', async (name) => {
  const path = copyOfTable(name);
  const listed = [...(await readFileListing(await metadataOf(path)))].flatMap(([partition, files]) =>
    [...files].map(([file, size]) => [join(partition, file), size]),
  );
  const stored = filesOf(path).filter((file) => !/\.hoodie|\.crc$/.test(file));

  expect(Object.fromEntries(listed)).toEqual(
    Object.fromEntries(stored.map((file) => [file, statSync(join(path, file)).size])),
  );
});

it('finds no metadata table where the properties name none', async () => {
  expect(await metadataOf(copyOfTable('v6_mor_no_mdt'))).toBeNull();
});

describe.each([6, 8, 9])('on table version %i', (version) => {
  const name = `v${version}_mor_metadata_indexes`;

  it("our record schema is Hudi's, without its documentation", async () => {
    const metadata = await metadataOf(copyOfTable(name));
    const log = (await latestSlices(metadata)).find(({ partition }) => partition === 'files').logFiles.at(-1);
    const { blocks } = await withFile(metadata.storage, `files/${log.name}`, scanLogFile);
    const hudi = JSON.parse(blocks[0].header.schema, (key, value) => (key === 'doc' ? undefined : value));

    expect(JSON.parse(recordSchemaOf(version))).toEqual(hudi);
  });

  it('the keys and file groups that we compute are where Hudi put its column statistics', async () => {
    const metadata = await metadataOf(copyOfTable(name));
    const keys = await indexKeys();
    const ranges = await all(readRanges(metadata, 'column_stats'));
    const expected = (await latestSlices(metadata.data)).map(({ partition, baseFile }) => ({
      key: keys.columnStats('ts', partition, baseFile.name),
      subject: baseFile.name,
      column: 'ts',
    }));

    expect(ranges).toEqual(expect.arrayContaining(expected.map((range) => expect.objectContaining(range))));
    // Groups are read in turn.
    const groups = ranges.map(({ key }) => fileGroupIndex(key, 2));
    expect(groups).toEqual(groups.toSorted());
    expect(new Set(groups)).toEqual(new Set([0, 1]));
  });

  it("each base file's bloom filter is the one in its footer", async () => {
    const path = copyOfTable(name);
    const metadata = await metadataOf(path);
    const keys = await indexKeys();
    const slices = await latestSlices(metadata.data);

    expect(slices.length).toBeGreaterThan(1);
    for (const { partition, baseFile } of slices) {
      const [filter] = await all(
        readBloomFilters(metadata, (key) => key === keys.bloomFilter(partition, baseFile.name)),
      );
      expect(filter.type).toBe('DYNAMIC_V0');
      expect(filter.serialized.length).toBeGreaterThan(1000);
      expect(readFileSync(join(path, partition, baseFile.name)).includes(filter.serialized)).toBe(true);
    }
  });

  it('a committed log that is cut short is damage, and not a shorter listing', async () => {
    const path = copyOfTable(name);
    const metadata = await metadataOf(path);
    const log = (await latestSlices(metadata)).find(({ partition }) => partition === 'files').logFiles.at(-1);
    truncateSync(metadata.storage.describe(`files/${log.name}`), log.size - 100);

    await expect(readFileListing(metadata)).rejects.toThrow(DamagedFileError);
  });
});

it.each(['v8_mor_metadata_indexes', 'v9_mor_metadata_indexes'])(
  'the partition statistics of %s hold every row',
  async (name) => {
    const ranges = await all(readRanges(await metadataOf(copyOfTable(name)), 'partition_stats'));
    const priced = rowsOf(name).filter(({ price }) => price !== null);

    expect(priced.length).toBeGreaterThan(10);
    for (const { region, price } of priced) {
      const { min, max, scale } = ranges.find(
        ({ subject, column }) => subject === region && column === 'price',
      ).bounds;
      const unscaled = BigInt(price.replace('.', '')) * 10n ** BigInt(scale - 2);
      expect(unscaled).toBeGreaterThanOrEqual(min);
      expect(unscaled).toBeLessThanOrEqual(max);
    }
  },
);

describe.each(['v9_mor_record_index', 'v9_mor_secondary_index'])('%s', (name) => {
  it('has each live key in its record index, in a file group of its partition', async () => {
    const path = copyOfTable(name);
    const entries = await all(readRecordIndex(await metadataOf(path)));

    expect(entries.map(({ recordKey, partition }) => [recordKey, partition]).sort()).toEqual(
      rowsOf(name)
        .map(({ id, region }) => [id, region])
        .sort(),
    );
    for (const { partition, fileId } of entries) {
      expect(readdirSync(join(path, partition)).map((file) => file.split('_')[0])).toContain(fileId);
    }
  });

  it('has the present value of each live key in its secondary index', async () => {
    const entries = await all(
      readSecondaryIndex(await metadataOf(copyOfTable(name)), 'secondary_index_idx_city'),
    );

    expect(entries.map(({ recordKey, value }) => [recordKey, value]).sort()).toEqual(
      rowsOf(name)
        .map(({ id, city }) => [id, city])
        .sort(),
    );
  });
});
