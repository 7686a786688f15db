import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError, NotATableError, RefusedError } from '@laketender/common/errors';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, filesOf, scratchFolder } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };

/** Both commands fail with this kind of error and these words, and the table stays as it was. */
async function expectFailure(path, kind, ...words) {
  const before = filesOf(path);
  for (const command of [() => readRows(path), () => compactTable(path, NO_LOCK)]) {
    const error = await command().then(
      () => null,
      (caught) => caught,
    );
    expect(error).toBeInstanceOf(kind);
    for (const word of words) expect(error.message).toContain(word);
  }
  expect(filesOf(path)).toEqual(before);
}

function edit(file, change) {
  const bytes = readFileSync(file);
  writeFileSync(file, change(bytes) ?? bytes);
}

it('says that a folder is no table', async () => {
  const path = scratchFolder();
  await expectFailure(path, NotATableError, path, 'hoodie.properties');
});

it.each([
  ['hoodie.table.version', '4', 'table version 4'],
  ['hoodie.table.version', '10', 'table version 10'],
  ['hoodie.table.base.file.format', 'LANCE', 'LANCE'],
  ['hoodie.compaction.payload.class', 'com.example.Mine', 'com.example.Mine'],
  ['hoodie.record.merge.strategy.id', 'my-merger', 'my-merger'],
  ['hoodie.record.merge.mode', 'CUSTOM', 'CUSTOM'],
  ['hoodie.table.partial.update.mode', 'KEEP_VALUES', 'KEEP_VALUES'],
  ['hoodie.bootstrap.base.path', '/elsewhere', 'bootstrapped'],
])('refuses %s=%s by name', async (key, value, words) => {
  const path = copyOfTable('v9_mor_backlog');
  edit(join(path, '.hoodie/hoodie.properties'), (bytes) => `${bytes}${key}=${value}\n`);
  await expectFailure(path, RefusedError, 'hoodie.properties', words);
});

it.each([
  ['a union of several types', ['int', 'string'], ['int', 'string'], 'union'],
  ['a narrowed type', 'double', 'int', 'double here and int'],
])('refuses %s by name', async (_, written, current, words) => {
  const table = new SyntheticTable({ fields: [...ID_AND_TS, { name: 'odd', type: written }] });
  table.upsert([{ id: 'a', ts: 1n, odd: 1 }]);
  table.fields = [...ID_AND_TS, { name: 'odd', type: current }];
  table.upsert([{ id: 'b', ts: 1n, odd: 1 }]);
  await expectFailure(table.path, RefusedError, 'odd', words);
});

it('refuses an unknown type of log block', async () => {
  const table = new SyntheticTable();
  const { log } = table.upsert([{ id: 'a', ts: 1n }]);
  edit(log, (bytes) => void bytes.writeInt32BE(9, 18));
  await expectFailure(table.path, RefusedError, log, 'block type 9');
});

it('refuses an index that the file groups contradict', async () => {
  await expect(compactTable(copyOfTable('v9_mor_bucket'), { ...NO_LOCK, index: 'bloom' })).rejects.toThrow(
    'bucket index',
  );
  await expect(compactTable(copyOfTable('v9_mor_backlog'), { ...NO_LOCK, index: 'bucket' })).rejects.toThrow(
    'bucket index',
  );
});

describe.each(sampleOf(['v6_mor_backlog', 'v8_mor_parquet_logs', 'v9_mor_backlog'], 1, 'damage'))(
  'damage to a committed file of %s',
  (name) => {
    it.each([
      ['a lost base file', 'base', (file) => rmSync(file)],
      ['a base file cut short', 'base', (file) => truncateSync(file, statSync(file).size - 100)],
      ['an empty base file', 'base', (file) => truncateSync(file, 0)],
      ['a flipped bit in a page', 'base', (file) => edit(file, (bytes) => void (bytes[45] ^= 4))],
      ['a lost log file', 'log', (file) => rmSync(file)],
      ['a log file cut short', 'log', (file) => truncateSync(file, statSync(file).size - 100)],
      ['an empty log file', 'log', (file) => truncateSync(file, 0)],
      ['a log block without its magic', 'log', (file) => edit(file, (bytes) => bytes.fill(0, 0, 6))],
      ['a log block with a huge length', 'log', (file) => edit(file, (bytes) => bytes.fill(0x7f, 6, 14))],
      [
        'garbage in a log block',
        'log',
        (file) => edit(file, (bytes) => bytes.fill(0xff, bytes.length - 300, bytes.length - 40)),
      ],
    ])('names the file of %s', async (_, kind, damage) => {
      const path = copyOfTable(name);
      const slice = (await inspectTable(await openTable(path))).fileSlices.find(
        ({ logFiles }) => logFiles.length > 0,
      );
      const file = join(path, slice.partition, kind === 'base' ? slice.baseFile : slice.logFiles[0]);
      damage(file);
      await expectFailure(path, DamagedFileError, file);
    });
  },
);

/** A file system of its own, where we may mount one. */
function smallDisk(kibibytes) {
  const folder = scratchFolder();
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${kibibytes}k`, 'tmpfs', folder]).status !== 0)
    return null;
  onTestFinished(() => void spawnSync('umount', ['-l', folder]));
  return folder;
}

describe('a full disk', () => {
  it.for(sampleOf([0, 8, 500, 1200, 2580], 1, 'free space'))(
    'under the table, with %i KiB free, leaves it as readable as before',
    async (free, { skip }) => {
      const disk = smallDisk(12_000) ?? skip('mounting a file system takes root');
      const path = copyOfTable('v9_mor_backlog', disk);
      const rows = await readRows(path);
      const filler = join(disk, 'filler');
      expect(() => writeFileSync(filler, Buffer.alloc(12_000 * 1024))).toThrow('ENOSPC');
      truncateSync(filler, statSync(filler).size - free * 1024);

      await expect(compactTable(path, NO_LOCK)).rejects.toThrow(new RegExp(`${disk}.*the disk is full`));

      expect(await readRows(path)).toEqual(rows);
      rmSync(filler);
      await compactTable(path, NO_LOCK);
      expect(await readRows(path, { readOptimized: true })).toEqual(rows);
    },
  );

  it.for([4, 40])('under a scratch folder of %i KiB leaves the table untouched', async (size, { skip }) => {
    const path = copyOfTable('v9_mor_backlog');
    const disk = smallDisk(size) ?? skip('mounting a file system takes root');
    const before = filesOf(path);
    vi.stubEnv('TMPDIR', disk);
    onTestFinished(() => void vi.unstubAllEnvs());

    await expect(compactTable(path, NO_LOCK)).rejects.toThrow(new RegExp(`${disk}.* is full`));
    expect(filesOf(path)).toEqual(before);
  });
});
