import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { runClusteringUnits } from '@laketender/engine/rewrite/clustering-units';
import { runCompactionUnits } from '@laketender/engine/rewrite/compaction-units';
import { deserializeFile, serializeFile } from '@laketender/engine/rewrite/serial-file';
import { atRemoteSite, rewritePlanOf } from '@laketender/engine/rewrite/site';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { readRecordIndex } from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { TakenOverError } from '@laketender/table-format/transaction/fence';
import { describe, expect, it } from 'vitest';
import { dataFilesOf, expectIndexesMatchStorage } from '../../../testing/cleaning.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { comparableRows, readRows, readText, readValues } from '../../../testing/rows.ts';
import { handleOf } from '../../../testing/services.ts';
import { all, metadataOf, QUICK } from '../../../testing/stand-in-service.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';
import { Planner } from '../src/clustering/plan.ts';
import { describeRewritten, splitClustering } from '../src/clustering/rewrite-groups.ts';
import { finishCompaction, splitCompaction } from '../src/compaction/native.ts';
import { backlogPlanner } from '../src/compaction/plan.ts';
import { attemptPlan, executionOn } from '../src/service/execution.ts';
import { pack, readBatchResult, runBatch } from '../src/service/run-batch.ts';

const viaJson = (value) => JSON.parse(JSON.stringify(value));

async function executionAt(path) {
  const handle = handleOf(path, { lock: { provider: 'none' } });
  return executionOn(await openTable(path), handle, { timing: QUICK });
}

/** Runs one unit as another process would: it has only the message, and opens the table for itself. */
async function runElsewhere({ attempt }, shape, unit, run, send = viaJson) {
  const message = send({ plan: rewritePlanOf(shape, await attempt.share()), unit });
  const storage = openWritableStorage(message.plan.location);
  const { result, published } = send(
    await atRemoteSite(message.plan, storage, { memoryBytes: 2 ** 29 }, (site) => run(site, [message.unit])),
  );
  attempt.adopt(published);
  return result;
}

/** Plans a compaction of the whole backlog, and has `work` run it. */
async function compacting(path, work) {
  const execution = await executionAt(path);
  await execution.session.schedule(COMPACTION, await backlogPlanner(execution, {}, () => true));
  const [{ time }] = (await openTable(path)).timeline.pendingCompactions;
  return attemptPlan(execution, COMPACTION, time, async (claimed) =>
    work(claimed, await splitCompaction(claimed)),
  );
}

describe('a compaction whose units run elsewhere', () => {
  it.each([['v6_mor_metadata_indexes', viaJson], ...inLongForm(['v9_mor_bucket', structuredClone])])(
    'of %s commits once, with the right rows and indexes',
    async (name, send) => {
      const path = copyOfTable(name);
      const commits = (await openTable(path)).timeline.completedWrites.length;

      const receipt = await compacting(path, async (claimed, work) => {
        const results = [];
        for (const unit of work.units)
          results.push(await runElsewhere(claimed, work.shape, unit, runCompactionUnits, send));
        return finishCompaction(claimed, work, results);
      });

      expect(new Set(receipt.fileGroups.map(({ baseFile }) => baseFile)).size).toBe(
        receipt.fileGroups.length,
      );
      expect((await openTable(path)).timeline.completedWrites).toHaveLength(commits + 1);
      expect(await readRows(path, { readOptimized: true })).toEqual(comparableRows(expectedLinesOf(name)));
      await expectIndexesMatchStorage(path);
    },
  );

  it('keeps the schema of its claim, though a later write adds a column', async () => {
    const table = new SyntheticTable();
    table.upsert([{ id: 'a', ts: 1n }]);

    const { fileGroups } = await compacting(table.path, async (claimed, work) => {
      const before = await runElsewhere(claimed, work.shape, work.units[0], runCompactionUnits);
      table.fields = [...ID_AND_TS, { name: 'note', type: ['null', 'string'], default: null }];
      table.catchUp().upsert([{ id: 'b', ts: 2n, note: 'later' }]);
      const after = await runElsewhere(claimed, work.shape, work.units[0], runCompactionUnits);
      expect(after).toEqual(before);
      return finishCompaction(claimed, work, [after]);
    });

    expect(fileGroups).toMatchObject([{ rows: 1 }]);
    expect(await readValues(table.path)).toEqual([
      { id: 'a', ts: 1, note: null },
      { id: 'b', ts: 2, note: 'later' },
    ]);
  });

  it.each([
    ['is missing', () => []],
    ['comes twice', (result) => [result, result]],
  ])('commits nothing, and leaves no file, if a result %s', async (_, resultsOf) => {
    const table = new SyntheticTable();
    table.upsert([{ id: 'a', ts: 1n }]);
    const files = readdirSync(join(table.path, table.partition));

    const run = compacting(table.path, async (claimed, work) =>
      finishCompaction(
        claimed,
        work,
        resultsOf(await runElsewhere(claimed, work.shape, work.units[0], runCompactionUnits)),
      ),
    );

    await expect(run).rejects.toThrow(VerificationError);
    expect(readdirSync(join(table.path, table.partition))).toEqual(files);
  });

  it('cannot publish once its attempt has ended', async () => {
    const table = new SyntheticTable();
    table.upsert([{ id: 'a', ts: 1n }]);
    const files = dataFilesOf(table.path);

    const run = compacting(table.path, async (claimed, { shape, units }) => {
      const plan = rewritePlanOf(shape, await claimed.attempt.share());
      await claimed.attempt.abort();
      return atRemoteSite(plan, openWritableStorage(table.path), { memoryBytes: 2 ** 29 }, (site) =>
        runCompactionUnits(site, units),
      );
    });

    await expect(run).rejects.toThrow(TakenOverError);
    expect(dataFilesOf(table.path)).toEqual(files);
  });
});

describe('a batch', () => {
  async function sharing({ attempt, table }, { shape, units }) {
    const ticket = await attempt.share();
    const plan = { ...rewritePlanOf(shape, ticket), service: 'compaction' };
    const start = (run, storage = openWritableStorage(table.storage.location)) =>
      runBatch(storage, { number: 1, run, plan: pack(plan), units: pack(units) }, { memoryBytes: 2 ** 29 });
    return { start, resultOf: (run) => readBatchResult(table.storage, plan, { number: 1, run }) };
  }
  const tableOfOneRow = () => {
    const table = new SyntheticTable();
    table.upsert([{ id: 'a', ts: 1n }]);
    return table.path;
  };
  const baseFilesOf = (path) => dataFilesOf(path).filter((file) => file.endsWith('.parquet'));

  it('cannot touch the files of its rerun, and leaves none of its own, however late it ends', async () => {
    const path = tableOfOneRow();

    const { fileGroups } = await compacting(path, async (claimed, work) => {
      const { start, resultOf } = await sharing(claimed, work);
      await start(2);
      const { result, published } = await resultOf(2);
      await start(1);
      expect(baseFilesOf(path)).toHaveLength(2);
      claimed.attempt.adopt(published);
      await claimed.attempt.stopSharing();
      await claimed.attempt.deleteUnadopted();
      await expect(start(1)).rejects.toThrow(/does not show the compaction \d+ in progress/);
      return finishCompaction(claimed, work, [result]);
    });

    expect(baseFilesOf(path)).toEqual([`p/${fileGroups[0].baseFile}`]);
    expect(fileGroups[0].baseFile).toMatch(/_0-0-1_/);
  });

  it('refuses a copy of the table, as on a machine with a disk of its own', async () => {
    const [path, copy] = [tableOfOneRow(), tableOfOneRow()];
    const run = compacting(path, async (claimed, work) =>
      (await sharing(claimed, work)).start(1, openWritableStorage(copy)),
    );

    await expect(run).rejects.toThrow(/another folder at that path/);
    expect([baseFilesOf(path), baseFilesOf(copy)]).toEqual([[], []]);
  });

  it('is stopped by a takeover of its attempt, which deletes its files and its result', async () => {
    const path = tableOfOneRow();

    const run = compacting(path, async (claimed, work) => {
      const { start, resultOf } = await sharing(claimed, work);
      await start(1);
      rmSync(join(path, '.hoodie/.heartbeat', claimed.instant.time));
      const { attempt } = await (await executionAt(path)).session.begin(COMPACTION, claimed.instant.time);

      expect(baseFilesOf(path)).toEqual([]);
      await expect(resultOf(1)).rejects.toThrow(/does not exist/);
      await expect(start(2)).rejects.toThrow(/does not show/);
      await attempt.abort();
      return claimed.attempt.share();
    });

    await expect(run).rejects.toThrow(TakenOverError);
    expect(readdirSync(join(path, '.hoodie/.temp'))).toEqual([]);
  });
});

it('commits a clustering whose units ran elsewhere, one of them twice, and moves the record index', async () => {
  const path = copyOfTable('v9_mor_record_index');
  const execution = await executionAt(path);
  const order = { layout: 'linear', columns: [{ path: ['id'] }] };
  const planner = new Planner({}, order, execution.session.clock);
  const { groups } = await planner.choose(execution.table, await listFileGroups(execution.table));
  const time = await execution.session.schedule(CLUSTERING, async () => planner.planFor(groups));
  expect(groups.length).toBeGreaterThan(1);

  await attemptPlan(execution, CLUSTERING, time, async (claimed) => {
    const work = await splitClustering(claimed, groups, { sortBy: ['id'], layout: 'linear' });
    await runElsewhere(claimed, work.shape, work.units[0], runClusteringUnits);
    const results = [];
    for (const unit of work.units)
      results.push(await runElsewhere(claimed, work.shape, unit, runClusteringUnits));
    await claimed.attempt.commit(describeRewritten(claimed, work, results).result);
  });

  expect(await readRows(path, { readOptimized: true })).toEqual(
    comparableRows(expectedLinesOf('v9_mor_record_index')),
  );
  const rows = (await readText(path)).split('\n').filter(Boolean).map(JSON.parse);
  const located = await all(readRecordIndex(await metadataOf(path)));
  expect(rows.every((row) => row._hoodie_file_name.endsWith(`_${time}.parquet`))).toBe(true);
  expect(located.map(({ recordKey, fileId }) => `${recordKey} ${fileId}`).sort()).toEqual(
    rows.map((row) => `${row._hoodie_record_key} ${row._hoodie_file_name.split('_')[0]}`).sort(),
  );
});

it.each([viaJson, structuredClone])(
  'keeps every kind of column bound exact through serialisation %#',
  (send) => {
    const bounds = [
      null,
      false,
      -0,
      NaN,
      -Infinity,
      0.1,
      2n ** 100n,
      '',
      '\ud800',
      '12',
      Buffer.from([0, 255]),
    ];
    const file = { fileName: 'a', columns: bounds.map((bound) => ({ min: bound, max: bound })) };
    expect(deserializeFile(send(serializeFile(file)))).toStrictEqual(file);
  },
);
