import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { RefusedError } from '@laketender/common/errors';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { encodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import { describe, expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { caseOf, copyOfTable, filesOf } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };
const row = (id, ts = 1) => ({ id, ts: BigInt(ts) });
const idsOf = async (table, options) => (await readValues(table.path, options)).map(({ id }) => id);
const FUTURE = '29990101000000000';

describe.each([8, 9])(
  'on table version %i, a write that began before a compaction and completed after it',
  (version) => {
    async function raced() {
      const table = new SyntheticTable({ version });
      table.upsert([row('a')]);
      const slow = table.begin().rows([row('b')]);
      // The plan would be dated before a write that showed signs of life.
      utimesSync(join(table.timeline, `${slow.time}.deltacommit.inflight`), 0, 0);
      await compactTable(table.path, NO_LOCK);
      expect(await idsOf(table)).toEqual(['a']);
      slow.commit(FUTURE);
      return { table, slow };
    }

    it('belongs to the new slice', async () => {
      const { table } = await raced();
      expect(await idsOf(table)).toEqual(['a', 'b']);
      await compactTable(table.path, NO_LOCK);
      expect(await idsOf(table, { readOptimized: true })).toEqual(['a', 'b']);
    });

    it.each(['gzip', 'zstd'])('still does once it is archived with %s', async (codec) => {
      const { table, slow } = await raced();
      for (const name of readdirSync(table.timeline).filter((each) => each.includes('.deltacommit')))
        rmSync(join(table.timeline, name));
      const history = join(table.timeline, 'history');
      const fileName = `${slow.time}_${slow.time}_0.parquet`;
      mkdirSync(history);
      const duckdb = await (await DuckDBInstance.create()).connect();
      await duckdb.run(
        `COPY (SELECT '${slow.time}' AS instantTime, '${FUTURE}' AS completionTime) TO '${join(history, fileName)}' (COMPRESSION ${codec})`,
      );
      writeFileSync(join(history, 'manifest_1'), JSON.stringify({ files: [{ fileName }] }));

      expect(await idsOf(table)).toEqual(['a', 'b']);
    });
  },
);

describe.each([6, ...inLongForm(8), 9])('on table version %i', (version) => {
  it('skips what a dying writer tore, and reads the blocks after it', async () => {
    const table = new SyntheticTable({ version });
    const first = table.upsert([row('a')]);
    const failed = table.begin().rows([row('torn')]);
    truncateSync(failed.log, readFileSync(failed.log).length - 9);
    appendFileSync(first.log, readFileSync(failed.log));
    table.upsert([row('b')]);

    expect(await idsOf(table)).toEqual(['a', 'b']);
  });

  it('writes an empty base file when every row is deleted', async () => {
    const table = new SyntheticTable({ version });
    table.upsert([row('a')]);
    table.begin().deletes(['a']).commit();

    const { receipts } = await compactTable(table.path, NO_LOCK);

    expect(receipts).toMatchObject([{ rows: 0, after: { files: 1 } }]);
    expect(await idsOf(table)).toEqual([]);
  });
});

function schedule(table, logFiles, time = table.tick()) {
  const operation = {
    partition: 'p',
    fileId: 'group-0',
    baseInstant: '0',
    baseFile: null,
    logFiles,
    metrics: {},
  };
  writeFileSync(
    join(table.timeline, `${time}.compaction.requested`),
    encodeCompactionPlan({ operations: [operation], extraMetadata: {} }),
  );
}

it("folds a committed log that the writer's plan overlooked", async () => {
  const table = new SyntheticTable();
  const [first] = [table.upsert([row('a')]), table.upsert([row('b')])];
  schedule(table, [first.log]);

  const { receipts } = await compactTable(table.path, NO_LOCK);

  expect(receipts).toMatchObject([{ plannedBy: 'writer', rows: 2 }]);
});

it('refuses a version 6 plan behind a pending write', async () => {
  const table = new SyntheticTable({ version: 6 });
  const first = table.upsert([row('a')]);
  const pending = table.begin().rows([row('b')]);
  schedule(table, [first.log]);
  const before = filesOf(table.path);

  await expect(compactTable(table.path, NO_LOCK)).rejects.toThrow(`the write ${pending.time} began before`);
  expect(filesOf(table.path)).toEqual(before);
});

it('runs a version 6 plan ahead of a pending write, and leaves the backlog', async () => {
  const path = copyOfTable('v6_mor_pending');
  writeFileSync(join(path, `.hoodie/${FUTURE}.deltacommit.requested`), '');

  const outcome = await compactTable(path, NO_LOCK);

  expect(outcome.receipts).toMatchObject([{ plannedBy: 'writer' }]);
  expect(outcome.reason).toContain(`the write ${FUTURE} is still pending`);
});

it.each([
  [8, 'refused'],
  [9, 'done'],
])(
  'on table version %i, a new plan beside a live write that another has overtaken is %s',
  async (version, end) => {
    const table = new SyntheticTable({ version });
    table.upsert([row('a')]);
    mkdirSync(join(table.path, '.hoodie/.heartbeat'));
    writeFileSync(join(table.path, '.hoodie/.heartbeat', table.begin().time), '');
    table.upsert([row('b')]);

    const result = await compactTable(table.path, NO_LOCK).catch((error) => error);

    expect(result instanceof RefusedError ? 'refused' : result.status).toBe(end);
  },
);

it('gives the work to one of two commands that start together', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const options = { lock: { provider: 'filesystem' } };

  const outcomes = await Promise.all([compactTable(path, options), compactTable(path, options)]);

  expect(outcomes.map(({ status }) => status).sort()).toEqual(['done', 'nothing-to-do']);
});

it('gives a failed write an expired heartbeat, without which an eager writer could not roll it back', async () => {
  const path = copyOfTable('v8_mor_failed_write');
  const [{ time }] = caseOf('v8_mor_failed_write').pendingInstants;

  await compactTable(path, NO_LOCK);

  expect(new Date(statSync(join(path, '.hoodie/.heartbeat', time)).mtimeMs).getUTCFullYear()).toBe(2000);
});

it('dates a new plan before a live insert overwrite on table version 8', async () => {
  const table = new SyntheticTable({ version: 8 });
  table.upsert([row('a')]);
  const time = table.tick();
  mkdirSync(join(table.path, '.hoodie/.heartbeat'));
  for (const file of [`.heartbeat/${time}`, `timeline/${time}.replacecommit.requested`])
    writeFileSync(join(table.path, '.hoodie', file), '');

  const { receipts } = await compactTable(table.path, NO_LOCK);

  expect(receipts.map(({ instant }) => instant < time)).toEqual([true]);
});

describe('with schema-on-read', () => {
  const onRead = (time) => ({ latest_schema: `{"version_id":${time},"fields":[]}` });

  it('repeats the schema with its column ids in the commit', async () => {
    const table = new SyntheticTable();
    const write = table.begin().rows([row('a')]);
    write.commit(table.tick(), onRead(write.time));

    await compactTable(table.path, NO_LOCK);

    const { timeline } = await openTable(table.path);
    expect((await timeline.commitMetadata(timeline.completedWrites.at(-1))).extraMetadata).toMatchObject(
      onRead(write.time),
    );
  });

  it('refuses a plan whose own schema has been archived', async () => {
    const table = new SyntheticTable();
    const archived = table.upsert([row('a')]);
    for (const name of readdirSync(table.timeline)) rmSync(join(table.timeline, name));
    schedule(table, [archived.log]);
    const alter = table.begin().rows([row('b')]);
    alter.commit(table.tick(), onRead(alter.time));

    await expect(compactTable(table.path, NO_LOCK)).rejects.toThrow(`changed the schema at ${alter.time}`);
  });
});

// Hudi 0.15.0 cannot read such a table on Spark, so there is no test table of it.
it('takes the _hoodie_operation D for an ordered delete on table version 6', async () => {
  const table = new SyntheticTable({
    version: 6,
    fields: [{ name: '_hoodie_operation', type: ['null', 'string'] }, ...ID_AND_TS],
    properties: { 'hoodie.compaction.payload.class': 'org.apache.hudi.common.model.EventTimeAvroPayload' },
  });
  const change = (id, ts, operation) => ({ ...row(id, ts), _hoodie_operation: operation });
  table.upsert([change('deleted', 5, 'I'), change('kept', 5, 'I')]);
  table.upsert([change('deleted', 6, 'D'), change('kept', 4, 'D')]);

  await compactTable(table.path, NO_LOCK);

  expect(await idsOf(table, { readOptimized: true })).toEqual(['kept']);
});
