import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { Random } from '../../../testing/proof/random.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  maintainMetadata,
} from '../../../testing/services.ts';
import { caseOf, copyOfTable, filesOf } from '../../../testing/tables.ts';
import { begun, commit, fileOf, newPath, NO_LOCK, write } from '../../../testing/writing.ts';
import { TableWriter } from '../src/write/table-writer.ts';

const sorted = (rows) => rows.map((row) => JSON.stringify(row, Object.keys(row).sort())).sort();

async function writerOf(path, design, options = {}) {
  const create = design && {
    name: 't',
    type: 'MERGE_ON_READ',
    version: 9,
    key: ['id'],
    partitionBy: [],
    ...design,
  };
  const writer = await TableWriter.open(path, { ...NO_LOCK, create, ...options });
  onTestFinished(() => writer.close());
  return writer;
}

const DESIGNS = [
  [9, 'MERGE_ON_READ', 'BLOOM', 'ts'],
  [9, 'MERGE_ON_READ', 'GLOBAL_BLOOM', undefined],
  [9, 'MERGE_ON_READ', 'RECORD_INDEX', 'ts'],
  [9, 'COPY_ON_WRITE', 'GLOBAL_BLOOM', 'ts'],
  [6, 'MERGE_ON_READ', 'BUCKET', 'ts'],
].map(([version, type, index, ordering]) => ({ version, type, index, ordering }));

it.each([DESIGNS[0], ...inLongForm(...DESIGNS.slice(1))])(
  'equals a replay of random changes between services: %o',
  async (design) => {
    const [path, random] = [newPath(), new Random(JSON.stringify(design))];
    const buckets = design.index === 'BUCKET' ? 3 : undefined;
    const options = { ...NO_LOCK, index: design.index };
    let finishCompaction = async () => {};
    const tuning = { fileBytes: random.pick([1, 2 ** 27]), onProgress: () => finishCompaction() };
    const writer = await writerOf(path, { ...design, buckets, partitionBy: ['region'] }, tuning);
    const isGlobal = /GLOBAL|RECORD/.test(design.index);
    const replay = new Map();
    for (let round = 0; round < 6; round++) {
      const changes = Array.from({ length: 25 }, (_, i) => {
        const row = {
          id: `k${random.below(15)}`,
          region: random.pick(['a', 'b']),
          ts: random.between(1, 9),
          n: round * 100 + i,
        };
        const key = isGlobal ? row.id : `${row.region}/${row.id}`;
        const op = i > 0 && random.chance(0.25) ? 'delete' : 'upsert';
        if (op === 'delete') replay.delete(key);
        else if (!design.ordering || row.ts >= (replay.get(key)?.ts ?? 0)) replay.set(key, row);
        return { op, row };
      });
      await commit(writer, changes);
      expect(sorted(await readValues(path)), `round ${round}`).toEqual(sorted([...replay.values()]));
      await finishCompaction();
      if (round === 3 && design.index === 'BLOOM') await clusterTable(path, { ...options, sortBy: ['n'] });
      // The next write lands while it runs.
      if (design.type === 'MERGE_ON_READ' && round % 2 === 1)
        finishCompaction = await begun(compactTable, path, options);
    }
    await finishCompaction();
    expect(sorted(await readValues(path))).toEqual(sorted([...replay.values()]));
  },
);

const WRITTEN_BY_HUDI = [
  ...[
    'v6_mor_bucket',
    'v6_mor_hive_partitions',
    'v6_mor_failed_write',
    'v8_mor_pending',
    'v8_mor_order_decimal',
  ],
  ...['v9_mor_bucket', 'v9_mor_secondary_index', 'v9_mor_evolved_nested'],
];

it.each(sampleOf(WRITTEN_BY_HUDI, 1, 'tables to write to'))(
  'finds each key of %s, and keeps each value that it is given again',
  async (name) => {
    const path = copyOfTable(name);
    const { writerOptions } = caseOf(name);
    const buckets = Number(writerOptions['hoodie.bucket.index.num.buckets']) || undefined;
    const options = { key: undefined, index: writerOptions['hoodie.index.type'] ?? 'SIMPLE', buckets };
    const [rows, lines] = [await readValues(path), (await readText(path)).trim().split('\n')];

    expect(await write(path, lines.join('\n'), options)).toMatchObject({ inserted: 0, updated: rows.length });
    expect(await readValues(path)).toEqual(rows);
    expect(await write(path, lines.slice(1).join('\n'), { ...options, operation: 'delete' })).toMatchObject({
      deleted: rows.length - 1,
    });
    expect(await readValues(path)).toHaveLength(1);
  },
);

it.each([
  ['v9_mor_backlog', undefined, /index/],
  ['v9_mor_backlog', 'HBASE', /HBASE/],
  ['v9_mor_backlog', 'BUCKET', /bucket/i],
  ['v9_mor_bucket', 'BLOOM', /bucket/i],
  ['v9_mor_no_meta_fields', 'BLOOM', /meta/],
  ['v9_mor_change_capture', 'BLOOM', /cdc.enabled/],
  ['v9_mor_payload_custom', 'BLOOM', /payload|merge/i],
  ['v9_cow_orc', 'BLOOM', /ORC/],
])('refuses %s under the index %s, and writes nothing', async (name, index, cause) => {
  const path = copyOfTable(name);
  const before = filesOf(path);
  await expect(
    write(path, [{ id: 'a', ts: 1, region: 'emea' }], { key: undefined, index, missingAsNull: true }),
  ).rejects.toThrow(cause);
  expect(filesOf(path)).toEqual(before);
});

it('fills the small file group with the most room, and then opens another', async () => {
  const [path, random] = [newPath(), new Random('files')];
  let next = 0;
  const rows = (length) =>
    Array.from({ length }, () => ({
      id: next++,
      text: Array.from({ length: 20 }, () => random.below(2 ** 32).toString(36)).join(''),
    }));
  const groups = async () => (await latestSlices(await openTable(path))).map(({ baseFile }) => baseFile.size);
  const options = { fileBytes: 1_000_000 };
  await write(path, rows(100), options);
  await write(path, rows(100), options);
  expect(await groups()).toHaveLength(1);

  await write(path, rows(20_000), options);
  const sizes = await groups();
  expect(sizes.length).toBeGreaterThan(1);
  expect(Math.max(...sizes)).toBeLessThan(1.2 * options.fileBytes);
  await write(path, rows(100), { fileBytes: 10_000_000 });
  expect((await groups()).filter((size, i) => size !== sizes[i])).toHaveLength(1);
  expect(await groups()).not.toContain(Math.min(...sizes));
  expect(await readValues(path)).toHaveLength(next);
});

it.each([
  ['an ordering field', { ordering: 'ts' }],
  ['partial updates', { ordering: 'ts', partialUpdates: true }],
])('brings back nothing of a deleted row whose key returns, under %s', async (_, design) => {
  const path = newPath();
  await write(
    path,
    [1, 2, 3].map((id) => ({ id, ts: 5, note: 'old' })),
    design,
  );
  await write(path, [{ id: 1 }, { id: 2 }], { operation: 'delete' });
  const returning = [
    { id: 1, ts: 1, note: null },
    { id: 2, ts: 9, note: null },
  ];
  for (const row of returning.toReversed()) await write(path, [row]);
  expect(await readValues(path)).toEqual([...returning, { id: 3, ts: 5, note: 'old' }]);
});

it('refuses an insert of a key that is there, or is there twice', async () => {
  const path = newPath();
  await write(path, [{ id: 1 }], { operation: 'bulk-insert' });
  await expect(write(path, [{ id: 2 }, { id: 1 }], { operation: 'insert' })).rejects.toThrow(/key "1"/);
  await expect(write(path, [{ id: 3 }, { id: 3 }], { operation: 'insert' })).rejects.toThrow(/key "3"/);
  expect(await readValues(path)).toEqual([{ id: 1 }]);
});

it('is not held up by a clustering of its file groups, which gives way', async () => {
  const path = newPath();
  for (const id of [1, 2]) await write(path, [{ id, n: 1 }], { operation: 'bulk-insert' });
  const finishClustering = await begun(clusterTable, path, {});
  await write(path, [{ id: 1, n: 2 }]);
  expect(await finishClustering()).toMatchObject({ receipts: [], reason: expect.stringMatching(/dropped/) });
  expect(await readValues(path)).toEqual([
    { id: 1, n: 2 },
    { id: 2, n: 1 },
  ]);
});

it('doubles no key when writers insert the same ones at once', async () => {
  const [path, lock] = [newPath(), { provider: 'filesystem' }];
  await write(path, [{ id: 0, region: 'a', ts: 0 }], { ordering: 'ts', partitionBy: ['region'], lock });
  const writers = await Promise.all([1, 2, 3].map(() => writerOf(path, undefined, { lock })));
  await Promise.all(
    writers.map((writer, ts) =>
      commit(
        writer,
        [1, 2].map((id) => ({ op: 'upsert', row: { id, region: 'b', ts } })),
      ),
    ),
  );
  expect(await readValues(path)).toEqual([
    { id: 0, region: 'a', ts: 0 },
    { id: 1, region: 'b', ts: 2 },
    { id: 2, region: 'b', ts: 2 },
  ]);
});

it.each(sampleOf([9, 6], 1, 'a checkpoint'))(
  'keeps a checkpoint of version %i through archival, and takes no batch twice',
  async (version) => {
    const path = newPath();
    const writer = await writerOf(path, { version, type: 'COPY_ON_WRITE' });
    const upsert = (id) => [{ op: 'upsert', row: { id } }];
    await commit(writer, upsert(1), { stream: 's', from: null, to: 'one' });
    await expect(commit(writer, upsert(2), { stream: 's', from: null, to: 'two' })).rejects.toThrow(
      /has moved/,
    );
    for (let id = 3; id < 10; id++) await commit(writer, upsert(id));
    await cleanTable(path, { ...NO_LOCK, keepCommits: 1 });
    await maintainMetadata(path, { ...NO_LOCK, force: true });
    await archiveTable(path, { ...NO_LOCK, keepMin: 2, keepMax: 3 });

    expect((await openTable(path)).timeline.completedWrites.length).toBeLessThan(7);
    expect([await writer.checkpointOf('s'), await writer.checkpointOf('other')]).toEqual(['one', null]);
  },
);

it.each(sampleOf([9, 6], 1, 'a write that dies'))(
  'shows nothing of a write to version %i that died at its commit, and goes on',
  async (tableVersion) => {
    const path = newPath();
    await write(path, [{ id: 1, n: 1 }], { tableVersion, index: 'RECORD_INDEX' });
    const command = [
      'bin/laketender.js',
      'write',
      path,
      fileOf([
        { id: 1, n: 2 },
        { id: 2, n: 2 },
      ]),
      '--lock',
      'filesystem',
    ];
    const env = { ...process.env, SIGNAL_AT_COMMIT: 'SIGKILL' };
    const dying = promisify(execFile)(
      process.execPath,
      ['--import', './testing/proof/signal-at-commit.js', ...command],
      { env },
    );
    await expect(dying).rejects.toMatchObject({ signal: 'SIGKILL' });
    expect(await readValues(path)).toEqual([{ id: 1, n: 1 }]);

    expect(await write(path, [{ id: 2, n: 3 }], { lock: { provider: 'filesystem' } })).toMatchObject({
      inserted: 1,
    });
    expect(await readValues(path)).toEqual([
      { id: 1, n: 1 },
      { id: 2, n: 3 },
    ]);
    expect((await openTable(path)).timeline.pendingWrites).toEqual([]);
  },
);

it('creates nothing in a dry run, or if a row does not fit', async () => {
  const path = newPath();
  expect(await write(path, [{ id: 1 }], { dryRun: true })).toMatchObject({ status: 'dry-run', inserted: 1 });
  await expect(
    write(path, [
      { id: 1, n: 1 },
      { id: 2, n: 'x' },
    ]),
  ).rejects.toThrow(/line 2\. .*"x"/);
  expect(existsSync(path)).toBe(false);
});
