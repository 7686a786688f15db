import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError, RefusedError } from '@laketender/common/errors';
import { describe, expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import {
  all,
  column,
  compact,
  contentsOf,
  filesOf,
  KEY_COLUMN,
  metadataOf,
  planBacklog,
} from '../../../testing/stand-in-service.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { listFileGroups } from '../src/file-system-view/file-groups.ts';
import { encodeLogBlock } from '../src/log/log-block.ts';
import { encodeBlocks } from '../src/metadata-table/delta-commit.ts';
import { indexKeys } from '../src/metadata-table/keys.ts';
import { openMaintainedIndexes } from '../src/metadata-table/maintained-indexes.ts';
import {
  mergeStats,
  readBloomFilters,
  readFileListing,
  readRanges,
} from '../src/metadata-table/read-indexes.ts';
import { readHistories } from '../src/metadata-table/record-history.ts';
import { recordsForRewrite } from '../src/metadata-table/rewrite-records.ts';
import { boundsOf, replacementOfUnlabelled, storedRangeOf } from '../src/metadata-table/stored-range.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { decodeCommitMetadata } from '../src/timeline/commit-metadata.ts';
import { encodeCompactionPlan } from '../src/timeline/compaction-plan.ts';
import { checkServiceable } from '../src/transaction/serviceable.ts';

const decimal = (precision, scale) => ({ kind: 'decimal', precision, scale, size: null });
const timestamp = (unit, utc = true) => ({ kind: 'timestamp', unit, utc });
const LONG = { kind: 'long' };
const STRING = { kind: 'string' };

function edit(path, file, change) {
  writeFileSync(join(path, file), change(readFileSync(join(path, file), 'latin1')), 'latin1');
}

function setProperty(path, key, value, file = '.hoodie/hoodie.properties') {
  edit(path, file, (text) => `${text}\n${key}=${value}\n`);
}

async function rangesOf(path, index, subject) {
  const ranges = await all(readRanges(await metadataOf(path), index));
  return Object.fromEntries(
    ranges.filter((range) => range.subject === subject).map((range) => [range.column, range]),
  );
}

describe('a stored range', () => {
  const TYPES = {
    id: STRING,
    quantity: { kind: 'int' },
    big: LONG,
    active: { kind: 'boolean' },
    ratio: { kind: 'float' },
    score: { kind: 'double' },
    price: decimal(7, 2),
    total: decimal(18, 4),
    huge: decimal(38, 10),
    day: { kind: 'date' },
    seen_at: timestamp('micros'),
    blob: { kind: 'bytes' },
  };

  it.each([
    ['v8_mor_metadata_indexes', 'V1', 7],
    ['v9_mor_metadata_indexes', 'V2', 12],
  ])('is encoded as Hudi encoded those of %s', async (name, version, typeCount) => {
    const seen = new Set();
    for await (const { records } of readHistories(await metadataOf(copyOfTable(name)), 'column_stats')) {
      const { columnName, minValue, maxValue, valueType = null } = records[0].ColumnStatsMetadata;
      const [type, bounds] = [TYPES[columnName], boundsOf({ minValue, maxValue, valueType })];
      if (!type || !bounds) continue;
      const own = (bound) =>
        bounds.scale === null ? bound : bound / 10n ** BigInt(bounds.scale - type.scale);
      const ours = storedRangeOf(column(columnName, type, own(bounds.min), own(bounds.max)), version);

      expect(ours).toEqual({ minValue, maxValue, valueType });
      seen.add(columnName);
    }
    expect(seen.size).toBe(typeCount);
  });

  it.each(['V1', 'V2'])('of version %s never has NaN as a bound', (version) => {
    const { min, max } = boundsOf(storedRangeOf(column('x', { kind: 'float' }, NaN, NaN), version));

    expect(Number.isFinite(Math.fround(min))).toBe(true);
    expect(max).toBe(Infinity);
  });

  it('of version 1 rounds a fine decimal outwards', () => {
    const stored = (min, max) => boundsOf(storedRangeOf(column('d', decimal(20, 17), min, max), 'V1'));

    expect(stored(-101n, 101n)).toEqual({ min: -2n, max: 2n, scale: 15 });
    expect(stored(199n, 200n)).toEqual({ min: 1n, max: 2n, scale: 15 });
    expect(stored(-12800n, -199n)).toEqual({ min: -128n, max: -1n, scale: 15 });
  });

  it('of version 1 holds timestamps in milliseconds whichever unit a reader assumes', () => {
    const stored = (min, max) => boundsOf(storedRangeOf(column('t', timestamp('millis'), min, max), 'V1'));

    expect(stored(5n, 7n)).toMatchObject({ min: 5n, max: 7000n });
    expect(stored(-7n, -5n)).toMatchObject({ min: -7000n, max: -5n });
  });
});

describe.each([6, ...inLongForm(8), 9])('a commit on table version %i', (version) => {
  const name = `v${version}_mor_metadata_indexes`;

  it('gives each new file its listing, its bloom filter and its column statistics', async () => {
    const path = copyOfTable(name);
    const columns = [
      KEY_COLUMN,
      column('big', LONG, -(2n ** 63n), 2n ** 63n - 1n),
      column('score', { kind: 'double' }, -1, NaN),
      column('title', STRING, null, null),
    ];
    const files = await compact(path, { columns });
    const [metadata, keys] = [await metadataOf(path), await indexKeys()];

    expect(files.length).toBeGreaterThan(1);
    for (const { partition, fileName, size, bloomFilter } of files) {
      const key = keys.bloomFilter(partition, fileName);
      expect((await readFileListing(metadata)).get(partition).get(fileName)).toBe(size);
      expect(await all(readBloomFilters(metadata, (other) => other === key))).toEqual([
        { key, ...bloomFilter },
      ]);
      expect(await rangesOf(path, 'column_stats', fileName)).toMatchObject({
        _hoodie_record_key: { bounds: { min: 'a', max: 'z' }, valueCount: 5, nullCount: 1 },
        big: {
          key: keys.columnStats('big', partition, fileName),
          bounds: { min: -(2n ** 63n), max: 2n ** 63n - 1n },
        },
        score: { bounds: { min: -1, max: Infinity } },
        title: { bounds: null, nullCount: 5 },
      });
    }
  });

  it('names its file groups in the inflight file, by which Hudi would roll it back', async () => {
    const path = copyOfTable(name);
    await compact(path);
    const { timeline, storage } = await metadataOf(path);
    const inflight = timeline.pathOf(timeline.completedWrites.at(-1), 'inflight');
    const [{ slices }] = await listFileGroups(await metadataOf(path), ['files']);

    expect(
      decodeCommitMetadata(await storage.read(inflight), inflight).partitionToWriteStats.files,
    ).toMatchObject([{ fileId: 'files-0000-0', prevCommit: slices.at(-1).baseInstant }]);
  });

  it('gives an empty file no statistics', async () => {
    const path = copyOfTable(name);
    const [file] = await compact(path, {
      columns: [{ ...KEY_COLUMN, min: null, max: null, valueCount: 0, nullCount: 0 }],
    });

    expect(await rangesOf(path, 'column_stats', file.fileName)).toEqual({});
  });

  it('fails rather than store a null range for a column with values', async () => {
    const path = copyOfTable(name);

    await expect(compact(path, { columns: [{ ...KEY_COLUMN, min: null }] })).rejects.toThrow(
      /_hoodie_record_key.*no range/,
    );
    expect((await openTable(path)).timeline.pendingCompactions).toMatchObject([{ state: 'requested' }]);
  });

  it('goes into the new slice of a pending compaction of the metadata table', async () => {
    const path = copyOfTable(name);
    const { timeline, storage } = await metadataOf(path);
    const time = version === 6 ? `${timeline.newestTime}001` : String(BigInt(timeline.newestTime) + 1n);
    const plan = encodeCompactionPlan(await planBacklog(await metadataOf(path)));
    writeFileSync(storage.describe(timeline.layout.pendingPath(time, 'compaction', 'requested')), plan);

    const [{ partition, fileName }] = await compact(path);

    const [group] = await listFileGroups(await metadataOf(path), ['files']);
    expect(group.slices.at(-1)).toMatchObject({ baseInstant: time, logFiles: [{ version: 1 }] });
    expect((await readFileListing(await metadataOf(path))).get(partition).has(fileName)).toBe(true);
  });
});

describe('the indexed columns', () => {
  const columns = [
    KEY_COLUMN,
    column('ts', LONG, 1n, 2n),
    column('unlisted', LONG, 1n, 2n),
    column('address.zip', LONG, 1n, 2n),
    column('address.floor', LONG, 1n, 2n),
    column('vast', decimal(38, 0), 0n, 10n ** 15n),
  ];
  const indexedAfter = async (path) => {
    const [{ fileName }] = await compact(path, { columns });
    return Object.keys(await rangesOf(path, 'column_stats', fileName)).sort();
  };
  const declare = (path, name) =>
    edit(path, '.hoodie/.index_defs/index.json', (text) => text.replace('"id",', `"id", "${name}",`));

  it('are those of the index definition, nested ones included', async () => {
    const path = copyOfTable('v8_mor_backlog');
    declare(path, 'address.zip');

    expect(await indexedAfter(path)).toEqual(['_hoodie_record_key', 'address.zip', 'ts']);
  });

  it('are on table version 6 all at the top level that the index can hold', async () => {
    expect(await indexedAfter(copyOfTable('v6_mor_metadata_indexes'))).toEqual([
      '_hoodie_record_key',
      'ts',
      'unlisted',
    ]);
  });

  it('lose a declared one that has a value which the index cannot hold', async () => {
    const path = copyOfTable('v8_mor_backlog');
    declare(path, 'vast');

    expect(await indexedAfter(path)).toEqual(['_hoodie_record_key', 'ts']);
    expect(readFileSync(join(path, '.hoodie/.index_defs/index.json'), 'utf8')).not.toContain('vast');
  });
});

describe.each(['v8_mor_backlog', 'v9_mor_backlog'])('the partition statistics of %s', (name) => {
  const around = async (columns, prepare = () => {}) => {
    const path = copyOfTable(name);
    prepare(path);
    const [{ partition }] = (await planBacklog(await openTable(path))).operations;
    const before = await rangesOf(path, 'partition_stats', partition);
    await compact(path, { columns });
    return { before, after: await rangesOf(path, 'partition_stats', partition) };
  };

  it('widen and never narrow', async () => {
    const { before, after } = await around([column('score', { kind: 'double' }, 1e8, 1e9)]);

    expect(before.score.bounds.min).toBeLessThan(1e8);
    expect(after).toEqual({
      ...before,
      score: { ...before.score, bounds: { ...before.score.bounds, max: 1e9 } },
    });
  });

  it('are carried over to the new name of a renamed column, once another partition uses that name', async () => {
    const path = copyOfTable(name);
    const schemas = ['score', 'points'].map((each, i) => ({
      version_id: i,
      fields: [{ id: 9, name: each }],
    }));
    mkdirSync(join(path, '.hoodie/.schema'), { recursive: true });
    writeFileSync(join(path, '.hoodie/.schema/1.schemacommit'), JSON.stringify({ schemas }));
    edit(path, '.hoodie/.index_defs/index.json', (text) => text.replace('"id",', '"id", "points",'));
    const [{ partition }] = (await planBacklog(await openTable(path))).operations;
    const indexes = await openMaintainedIndexes(await openTable(path));
    const columns = [column('points', { kind: 'double' }, 1e8, 1e9)];
    const rangesFor = async (current) =>
      (
        await recordsForRewrite(current, '1', [
          { partition, fileId: 'a', fileName: 'a.parquet', size: 3, columns },
        ])
      ).get('partition_stats');
    expect(await rangesFor(indexes)).toEqual([]);

    const [elsewhere] = (
      await recordsForRewrite(indexes, '1', [{ partition: 'other', fileName: 'b', size: 1, columns }])
    ).get('column_stats');
    const record = { ...elsewhere, type: 6, key: (await indexKeys()).partitionStats('points', 'other') };
    const time = indexes.metadata.data.timeline.completedWrites.at(-1).time;
    const blocks = encodeBlocks(indexes.metadata, 'partition_stats', time, { records: [record] });
    const folder = join(path, '.hoodie/metadata/partition_stats');
    appendFileSync(
      join(
        folder,
        readdirSync(folder).find((file) => file.includes(`_${time}.log`)),
      ),
      Buffer.concat(blocks),
    );

    const [created] = await rangesFor(await openMaintainedIndexes(await openTable(path)));
    const { score } = await rangesOf(path, 'partition_stats', partition);
    expect(boundsOf(created.ColumnStatsMetadata)).toMatchObject({ min: score.bounds.min, max: 1e9 });
  });

  // Only the ranges of version 9 name their type.
  if (name.startsWith('v9'))
    it('cover all times once a plain long has become a local timestamp', async () => {
      const { after } = await around([column('ts', timestamp('millis', false), 1n, 2n)]);

      expect(after.ts.bounds).toMatchObject({ min: -62_135_596_800_000n, max: 253_402_300_799_999n });
    });

  it('stay as they are for a column whose type has changed, or that has none', async () => {
    const { before, after } = await around(
      [column('ts', { kind: 'double' }, 0, 1e9), column('added', LONG, 1n, 2n)],
      (path) =>
        edit(path, '.hoodie/.index_defs/index.json', (text) => text.replace('"id",', '"id", "added",')),
    );

    expect(before).toHaveProperty('ts');
    expect(after).toEqual(before);
  });
});

it('labels the range that replaces one of plain longs, though the new values are all null', () => {
  const next = storedRangeOf({ type: timestamp('millis', false), min: null, max: null }, 'V2');

  const range = replacementOfUnlabelled(storedRangeOf({ type: LONG, min: 1n, max: 2n }, 'V2'), next);

  expect(range.valueType).toEqual(next.valueType);
});

it.each([
  ['mislabelled milliseconds', 1_700_000_000_000n, 1_700_000_000_900n, 1_700_000_000n, 1_700_000_000_900n],
  [
    'true microseconds',
    1_700_000_000_000_000n,
    1_700_000_000_900_000n,
    1_700_000_000_000n,
    1_700_000_000_900n,
  ],
  ['times before 1970', -9000n, -5000n, -9000n, 1_700_000_000_600n],
])('keeps a range of %s when a range of milliseconds follows it', (_, low, high, min, max) => {
  const recordOf = (unit, from, to) => ({
    ColumnStatsMetadata: storedRangeOf({ type: timestamp(unit), min: from, max: to }, 'V2'),
  });
  const later = recordOf('millis', 1_700_000_000_500n, 1_700_000_000_600n);

  const merged = mergeStats([recordOf('micros', low, high), later]);

  expect(boundsOf(merged)).toMatchObject({ min, max });
  expect(merged.valueType).toEqual(later.ColumnStatsMetadata.valueType);
});

it('names the partition of an unpartitioned table by a dot', async () => {
  const indexes = await openMaintainedIndexes(await openTable(copyOfTable('v8_mor_backlog')));
  const file = { partition: '', fileId: 'a', fileName: 'a.parquet', size: 3, columns: [KEY_COLUMN] };
  const recordsOf = (partition) => recordsForRewrite(indexes, '1', [{ ...file, partition }]);

  expect((await recordsOf('')).get('files')).toMatchObject([
    { key: '__all_partitions__', filesystemMetadata: { '.': { size: 0n } } },
    { key: '.', filesystemMetadata: { 'a.parquet': { size: 3n } } },
  ]);
  expect(await recordsOf('')).toEqual(await recordsOf('.'));
});

it('leaves the record index and the secondary index as they are', async () => {
  const path = copyOfTable('v9_mor_record_index');
  const indexFiles = () => filesOf(path).filter((file) => /metadata\/(record|secondary)_index/.test(file));
  const before = indexFiles();

  expect(await compact(path)).not.toEqual([]);
  expect(before).not.toEqual([]);
  expect(indexFiles()).toEqual(before);
});

it('does not commit on table version 6 behind a block that would hide ours from Hudi', async () => {
  const path = copyOfTable('v6_mor_backlog');
  const block = encodeLogBlock('hfile', { instant: '29990101000000000' }, Buffer.alloc(0));
  writeFileSync(join(path, '.hoodie/metadata/files/.files-0000-0_00000000000000010.log.90_1-1-1'), block);

  await expect(compact(path)).rejects.toThrow(/unfinished write 29990101000000000/);
});

describe('a table is refused, with nothing written, for', () => {
  const PARTITIONS = 'hoodie.table.metadata.partitions';
  const touch = (path, name) => writeFileSync(join(path, '.hoodie/timeline', name), '');
  it.each([
    [
      'the expression index expr_index_by_day',
      (path) => setProperty(path, PARTITIONS, 'files,expr_index_by_day'),
    ],
    ['the metadata table partition vectors', (path) => setProperty(path, PARTITIONS, 'files,vectors')],
    [
      'the index record_index is still being built',
      (path) => setProperty(path, `${PARTITIONS}.inflight`, 'record_index'),
    ],
    ['the index build 20200101000000000', (path) => touch(path, '20200101000000000.indexing.inflight')],
    ['the restore 20200101000000000', (path) => touch(path, '20200101000000000.restore.requested')],
    [
      'version V3 of column_stats',
      (path) => edit(path, '.hoodie/.index_defs/index.json', (text) => text.replaceAll('V2', 'V3')),
    ],
    [
      'its metadata table is at 8',
      (path) => setProperty(path, 'hoodie.table.version', 8, '.hoodie/metadata/.hoodie/hoodie.properties'),
    ],
    ['names a metadata table, but', (path) => rmSync(join(path, '.hoodie/metadata'), { recursive: true })],
  ])('%s', async (reason, spoil) => {
    const path = copyOfTable('v9_mor_backlog');
    spoil(path);
    const before = contentsOf(path);

    await expect(checkServiceable(await openTable(path))).rejects.toThrow(reason);
    await expect(compact(path)).rejects.toThrow(RefusedError);
    expect(contentsOf(path)).toEqual(before);
  });
});

it('calls an index damaged that lacks a file group', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const folder = join(path, '.hoodie/metadata/column_stats');
  for (const name of readdirSync(folder).filter((name) => name.includes('-0000-')))
    rmSync(join(folder, name));

  await expect(compact(path)).rejects.toThrow(new DamagedFileError(folder, 'it lacks file group number 0'));
});
