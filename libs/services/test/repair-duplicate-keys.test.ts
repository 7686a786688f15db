import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { writeFile } from '@laketender/engine/write/write-file';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import { diagnoseTable, repairTable } from '../../../testing/services.ts';
import { copyOfDamagedTable, filesOf, scratchFolder } from '../../../testing/tables.ts';
import { fetchKeyColumn } from '../src/doctor/duplicate-keys/key-column.ts';
import { LONG_AGO, put, SHARED, timelineOf } from './undone-tables.ts';

const REPAIR = { ...SHARED, rule: 'duplicate-keys' };
const GLOBAL = { writer: { index: 'GLOBAL_SIMPLE' } };

async function findingsIn(path, given = {}) {
  const { findings } = await diagnoseTable(path, { timezone: 'UTC', ...given });
  return findings.filter(({ rule }) => rule === 'duplicate-keys');
}

/** A table of ours whose keys are unique in each partition. Each batch is a commit. */
async function tableOf(batches, design = {}) {
  const path = join(scratchFolder(), 'table');
  for (const rows of batches) await write(path, rows, design);
  return path;
}

function write(path, rows, design = {}) {
  const file = join(scratchFolder(), 'rows.jsonl');
  writeFileSync(file, rows.map((row) => JSON.stringify(row)).join('\n'));
  const table = { key: ['id'], ordering: 'ts', partitionBy: ['day'], index: 'SIMPLE' };
  return writeFile(path, file, { ...SHARED, ...table, ...design });
}

const row = (id, day, ts, note = `${day} at ${ts}`) => ({ id, day, ts, note });

describe("the keys that Hudi's asynchronous compaction doubled", () => {
  it('are counted, listed by a dry run, and left with their newest row in a base file', async () => {
    const path = copyOfDamagedTable('doubled-keys');
    const before = await readRows(path);
    const files = filesOf(path);
    expect(await findingsIn(path)).toMatchObject([
      { severity: 'critical', repairable: true, evidence: expect.stringContaining('167 rows for 157 keys') },
    ]);

    const { plans } = await repairTable(path, { ...REPAIR, dryRun: true });
    expect(plans.filter(({ action }) => action.startsWith('Remove the row of "k'))).toHaveLength(10);
    expect(filesOf(path)).toEqual(files);

    const commits = (await timelineOf(path)).completedWrites.length;
    const { receipts, findings } = await repairTable(path, REPAIR);

    expect([receipts[0].verified, findings]).toEqual([true, []]);
    expect((await timelineOf(path)).completedWrites).toHaveLength(commits + 1);
    const newest = new Map(before.toSorted((a, b) => a.seq - b.seq).map((each) => [each.id, each]));
    const byId = (rows) => [...rows].sort((a, b) => a.id.localeCompare(b.id));
    expect(byId(await readRows(path))).toEqual(byId(newest.values()));
    expect(existsSync(join(path, receipts[0].keptIn, 'duplicate-rows.parquet'))).toBe(true);
  });

  it('are not quoted if the table has masks', async () => {
    const outcome = await repairTable(copyOfDamagedTable('doubled-keys'), {
      ...REPAIR,
      dryRun: true,
      hasMasks: true,
    });
    expect(outcome.plans).toHaveLength(11);
    expect(JSON.stringify(outcome)).not.toMatch(/k\d{3}|seq/);
  });

  it('are no finding if the writers are declared to append', async () => {
    expect(await findingsIn(copyOfDamagedTable('doubled-keys'), { writer: { job: 'append' } })).toEqual([]);
  });

  it('are left alone while a write is in flight', async () => {
    const path = copyOfDamagedTable('doubled-keys');
    const [{ time }] = (await timelineOf(path)).pendingWrites;
    put(path, `.hoodie/.heartbeat/${time}`);
    const files = filesOf(path);
    const timing = { ...SHARED.timing, hudiExpiryMs: 600_000, writeWaitMs: 100 };

    await expect(repairTable(path, { ...REPAIR, timing })).rejects.toThrow(/left no gap.*Pause the writers/);
    put(path, `.hoodie/.heartbeat/${time}`, '', LONG_AGO);
    await expect(repairTable(path, { ...REPAIR, writer: { engine: 'flink' } })).rejects.toThrow(
      /Stop the job/,
    );
    expect(filesOf(path)).toEqual(files);
  });
});

describe('a key in two partitions', () => {
  const batches = [
    [row('a', 'mon', 2), row('b', 'mon', 1), row('c', 'mon', 1), row('d', 'mon', 1)],
    [row('a', 'tue', 1), row('b', 'tue', 1), row('c', 'tue', 3)],
    [row('c', 'wed', 2)],
  ];

  it.each([['MERGE_ON_READ', 9], ...inLongForm(['COPY_ON_WRITE', 6])])(
    'of %s, version %d, is a duplicate only under a global index',
    async (type, tableVersion) => {
      const path = await tableOf(batches, { type, tableVersion });
      expect(await findingsIn(path)).toEqual([]);
      expect(await findingsIn(path, GLOBAL)).toMatchObject([
        { evidence: expect.stringContaining('8 rows for 4 keys') },
      ]);

      await repairTable(path, { ...REPAIR, ...GLOBAL });

      const notes = (await readRows(path)).map(({ id, note }) => `${id}: ${note}`).sort();
      expect(notes).toEqual(['a: mon at 2', 'b: tue at 1', 'c: tue at 3', 'd: mon at 1']);
    },
  );

  it("fills the winner's gaps where the table takes partial updates", async () => {
    const path = await tableOf([[row('a', 'mon', 1)], [row('a', 'tue', 2, null)]], { partialUpdates: true });
    await repairTable(path, { ...REPAIR, ...GLOBAL });
    expect(await readRows(path)).toMatchObject([
      { _hoodie_partition_path: 'tue', day: 'tue', ts: 2, note: 'mon at 1' },
    ]);
  });

  it('is none once one is deleted, and a repair also takes a deleted copy out of its base file', async () => {
    const path = await tableOf([[row('a', 'mon', 1), row('a', 'tue', 2)]]);
    await write(path, [row('a', 'mon', 3)], { operation: 'delete' });
    expect(await findingsIn(path, GLOBAL)).toEqual([]);
    await write(path, [row('a', 'wed', 4)]);

    await repairTable(path, { ...REPAIR, ...GLOBAL });

    const slices = await latestSlices(await openTable(path));
    expect(slices.map(({ logFiles }) => logFiles.length)).toEqual([0, 0, 0]);
    expect(await readRows(path)).toMatchObject([{ id: 'a', day: 'wed' }]);
  });
});

describe('a full check', () => {
  it('goes on where the budget of the last one ended', async () => {
    const path = await tableOf([[row('a', 'mon', 1), row('a', 'tue', 1)]]);
    const first = await diagnoseTable(path, { maxMergeBytes: 1 });
    expect(first.unchecked).toMatchObject([
      { rule: 'duplicate-keys', reason: expect.stringContaining('1 more') },
    ]);

    const second = await diagnoseTable(path, { maxMergeBytes: 1, unique: first.unique });
    expect([second.unchecked, second.unique.length]).toEqual([[], 2]);
  });

  it('compares what is new with what it has settled', async () => {
    const path = await tableOf([[row('a', 'mon', 1), row('m', 'tue', 1)]]);
    const { unique } = await diagnoseTable(path, GLOBAL);
    await write(path, [row('m', 'wed', 2)]);
    expect(await findingsIn(path, { ...GLOBAL, unique })).toMatchObject([
      { evidence: expect.stringMatching(/1 key has 2 rows in tue\/\S+, wed\//) },
    ]);
  });

  it('reads the keys of a base file, and no other column', async () => {
    const path = await tableOf([[row('a', 'mon', 1, randomBytes(1_000_000).toString('base64'))]]);
    const table = await openTable(path);
    const [{ baseFile }] = await latestSlices(table);
    const db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
    const { bytes } = await fetchKeyColumn(db, table.storage, `mon/${baseFile.name}`).finally(() =>
      db.close(),
    );
    expect([bytes < 200, baseFile.size > 1_000_000]).toEqual([true, true]);
  });
});
