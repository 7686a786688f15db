import { existsSync, readFileSync, rmSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError, RefusedError, TableBusyError, UnsupportedError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { TakenOverError } from '@laketender/table-format/transaction/fence';
import { describe, expect, it } from 'vitest';
import { dataFilesOf } from '../../../testing/cleaning.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { rollBackTable } from '../../../testing/services.ts';
import { compact, intercepted, publishFiles, QUICK, sessionAt } from '../../../testing/stand-in-service.ts';
import { copyOfTable, expectedLinesOf, filesOf } from '../../../testing/tables.ts';
import {
  AFTER_A_CRASH,
  ALONE,
  deathsOf,
  expectNoTraceOf,
  indexesOf,
  LONG_AGO,
  put,
  SHARED,
  timelineOf,
  uncomplete,
} from './undone-tables.ts';

/** A write that a validator rejected. It has markers, and no heartbeat. */
async function withFailedWrite(name = 'v6_mor_failed_write') {
  const path = copyOfTable(name);
  const [{ time }] = (await timelineOf(path)).pendingWrites;
  return { path, time, beat: (at) => put(path, `.hoodie/.heartbeat/${time}`, '', at) };
}

async function expectRefusal(path, options, message, Refusal = RefusedError) {
  const before = filesOf(path);
  const error = await rollBackTable(path, options).catch((caught) => caught);
  expect([error.constructor, error.message]).toEqual([Refusal, expect.stringMatching(message)]);
  expect(filesOf(path)).toEqual(before);
}

describe('a failed write', () => {
  it.each([
    ['v6_mor_failed_write', { files: 2, rollbackLogs: 2 }],
    ['v8_mor_failed_write', { files: 4, rollbackLogs: 0 }],
  ])('of %s is rolled back once its heartbeat has expired, as the dry run says', async (name, size) => {
    const { path, time, beat } = await withFailedWrite(name);
    beat(LONG_AGO);
    const before = filesOf(path);
    const { status, plans } = await rollBackTable(path, { ...SHARED, dryRun: true });
    expect([status, plans]).toMatchObject(['dry-run', [{ instant: null, rolledBack: { time }, ...size }]]);
    expect(filesOf(path)).toEqual(before);

    const { receipts } = await rollBackTable(path, SHARED);

    const { instant } = receipts[0];
    expect(receipts).toMatchObject([
      { before: { files: size.files, bytes: plans[0].bytes }, after: { files: size.rollbackLogs } },
    ]);
    expect((await timelineOf(path)).instantAt(instant, 'rollback').state).toBe('completed');
    await expectNoTraceOf(path, [time]);
    expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf(name)));
    expect(await rollBackTable(path, { ...SHARED, instant: time })).toMatchObject({
      status: 'nothing-to-do',
      reason: `${time} was rolled back by ${instant}.`,
    });
  });

  it.each(['v6_cow_cdc', 'v9_mor_secondary_index'])(
    'that died at its commit, without markers, leaves %s and every index as they were before it',
    async (name) => {
      const path = copyOfTable(name);
      const time = await uncomplete(path);
      const [rows, indexes] = [await readRows(path), await indexesOf(path)];

      const { receipts } = await rollBackTable(path, ALONE);

      expect(receipts).toMatchObject([{ rolledBack: { time }, reachedMetadataTable: indexes !== null }]);
      await expectNoTraceOf(path, [time]);
      expect([await readRows(path), await indexesOf(path)]).toEqual([rows, indexes]);
    },
  );

  it.each(['v6_mor_payload_default', 'v9_mor_payload_default'])(
    'goes from between the commits of %s, which stay',
    async (name) => {
      const path = copyOfTable(name);
      const times = [
        await uncomplete(path, ({ completedWrites }) => completedWrites[2]),
        await uncomplete(path, ({ completedWrites }) => completedWrites[1]),
      ];
      const rows = await readRows(path);

      const { receipts } = await rollBackTable(path, ALONE);

      expect(receipts.map(({ rolledBack }) => rolledBack.time)).toEqual(times);
      await expectNoTraceOf(path, times);
      expect(await readRows(path)).toEqual(rows);
    },
  );

  it("is found by the timeline server's markers when its block is torn before the header", async () => {
    const { path, time } = await withFailedWrite();
    const logs = dataFilesOf(path).filter((file) => file.includes('.log.2_'));
    for (const log of logs) truncateSync(join(path, log), 10);
    rmSync(join(path, '.hoodie/.temp', time), { recursive: true });
    put(path, `.hoodie/.temp/${time}/MARKERS.type`, 'TIMELINE_SERVER_BASED');
    put(path, `.hoodie/.temp/${time}/MARKERS0`, logs.map((log) => `${log}.marker.APPEND\n`).join(''));

    expect((await rollBackTable(path, ALONE)).receipts).toMatchObject([{ after: { files: logs.length } }]);
    await expectNoTraceOf(path, [time]);
  });
});

describe('a write that may be alive', () => {
  it('is never rolled back while its heartbeat goes on', async () => {
    const { path, time, beat } = await withFailedWrite();
    beat(new Date());
    await expectRefusal(
      path,
      { ...ALONE, instant: time, force: true },
      /is still at work: its heartbeat/,
      TableBusyError,
    );
    expect(await rollBackTable(path, { ...ALONE, force: true })).toMatchObject({
      status: 'nothing-to-do',
      reason: expect.stringContaining('is still at work'),
    });
  });

  it('is spared if its heartbeat comes back while we take the lock', async () => {
    const { path, beat } = await withFailedWrite();
    beat(LONG_AGO);
    const before = dataFilesOf(path);
    const storage = intercepted(new LocalStorage(path), (perform) => (beat(new Date()), perform()));

    expect((await rollBackTable(path, { ...SHARED, storage })).status).toBe('nothing-to-do');
    expect(dataFilesOf(path)).toEqual(before);
  });

  it('is spared without a heartbeat, also when a compaction has given it a stand-in, until it is forced', async () => {
    const { path, time } = await withFailedWrite('v8_mor_failed_write');
    const spared = { status: 'nothing-to-do', reason: expect.stringContaining('has no heartbeat') };
    expect(await rollBackTable(path, SHARED)).toMatchObject(spared);
    await compact(path);
    expect(existsSync(join(path, '.hoodie/.heartbeat', time))).toBe(true);
    expect(await rollBackTable(path, SHARED)).toMatchObject(spared);

    expect((await rollBackTable(path, { ...SHARED, force: true })).status).toBe('done');
    await expectNoTraceOf(path, [time]);
  });

  it('is waited for, if it is named, until its files have been still for as long as a heartbeat lasts', async () => {
    const { path, time } = await withFailedWrite();
    for (const file of Object.keys(filesOf(path))) utimesSync(file, LONG_AGO, LONG_AGO);
    const output = join(
      path,
      dataFilesOf(path).find((file) => file.includes(time)),
    );
    utimesSync(output, new Date(), new Date());
    const said = [];
    const onProgress = (message) => said.push(message) === 1 && utimesSync(output, LONG_AGO, LONG_AGO);

    expect((await rollBackTable(path, { ...SHARED, instant: time, onProgress })).status).toBe('done');
    expect(said).toEqual([
      expect.stringMatching(/^Waiting .* no heartbeat/),
      expect.stringMatching(/^Rolling back/),
    ]);
  });

  it("needs force on a table that Flink writes, by its files or by the operator's word", async () => {
    const { path } = await withFailedWrite();
    await expectRefusal(
      path,
      { ...ALONE, writer: { engine: 'flink' } },
      /Flink writes this table/,
      TableBusyError,
    );
    put(path, '.hoodie/.aux/view_storage_conf.properties');
    await expectRefusal(path, ALONE, /Flink writes this table/, TableBusyError);
    expect((await rollBackTable(path, { ...ALONE, force: true })).status).toBe('done');
  });
});

describe('a service', () => {
  it.each(['v6_mor_pending', 'v9_mor_pending'])(
    'keeps its plan and the later logs, if it compacts %s',
    async (name) => {
      const path = copyOfTable(name);
      const [{ time }] = (await timelineOf(path)).pendingCompactions;
      const before = filesOf(path);
      const named = { ...SHARED, instant: time };
      expect((await rollBackTable(path, named)).reason).toContain('is only planned');
      const { attempt } = await (await sessionAt(path)).begin(COMPACTION, time);
      const result = await publishFiles(path, attempt);
      await expect(rollBackTable(path, named)).rejects.toThrow(/is still at work/);

      const { receipts } = await rollBackTable(path, { ...named, timing: { ...QUICK, ownExpiryMs: 0 } });

      expect(receipts).toMatchObject([
        { instant: null, planKept: true, before: { files: result.files.length } },
      ]);
      await expect(attempt.commit(result)).rejects.toThrow(TakenOverError);
      await attempt.abort();
      expect(filesOf(path)).toEqual(before);
    },
  );

  it.each(['v6_mor_replaced', 'v9_mor_replaced'])(
    'is rolled back only by name, if it clusters %s',
    async (name) => {
      const path = copyOfTable(name);
      const writes = [await uncomplete(path), await uncomplete(path)];
      const clustering = await uncomplete(path);
      const { receipts } = await rollBackTable(path, ALONE);
      expect(receipts.map(({ rolledBack }) => rolledBack.time)).toEqual(writes);

      await rollBackTable(path, { ...ALONE, instant: clustering });

      await expectNoTraceOf(path, [...writes, clustering]);
    },
  );
});

describe('a rollback that died', () => {
  it.each(['v6_mor_rolled_back', 'v9_mor_rolled_back'])(
    "is finished if it is Hudi's, in %s",
    async (name) => {
      const path = copyOfTable(name);
      const instant = await uncomplete(path, ({ instants }) =>
        instants.find(({ action }) => action === 'rollback'),
      );
      const before = dataFilesOf(path);

      const { receipts } = await rollBackTable(path, { ...ALONE, pendingOnly: true });

      expect(receipts).toMatchObject([{ instant, plannedBy: 'writer', rolledBackAttempt: true }]);
      await expectNoTraceOf(path, [receipts[0].rolledBack.time]);
      expect(dataFilesOf(path)).toEqual(before);
    },
  );

  it.each([...inLongForm('v6_mor_partial_update'), 'v9_mor_rolled_back'])(
    'is finished wherever ours stops, in %s',
    async (name) => {
      const actionsOf = async (path) => (await timelineOf(path)).instants.map(({ action }) => action);
      const whole = copyOfTable(name);
      const time = await uncomplete(whole);
      const deaths = await deathsOf(whole, (storage) => rollBackTable(whole, { ...ALONE, storage }));
      expect(deaths.length).toBeGreaterThan(5);
      for (const { path, description } of deaths) {
        await rollBackTable(path, AFTER_A_CRASH);

        await expectNoTraceOf(path, [time], description);
        expect(dataFilesOf(path), description).toEqual(dataFilesOf(whole));
        expect(await actionsOf(path), description).toEqual(await actionsOf(whole));
      }
    },
  );
});

describe('a rollback is refused, with nothing written', () => {
  it('for a time that is no failed write', async () => {
    const path = copyOfTable('v6_mor_archived');
    const { completedWrites, instants } = await timelineOf(path);
    for (const [instant, message] of [
      [completedWrites.at(-1).time, /has completed\. To undo a completed write, restore/],
      [instants.find(({ action }) => action === 'clean').time, /is a clean/],
      ['20200101000000000', /no instant 20200101000000000\. If it was archived/],
      ['../../etc', /is not an instant time/],
    ]) {
      await expectRefusal(path, { ...ALONE, instant }, message);
    }
  });

  it('for a marker that leads out of the table', async () => {
    const { path, time } = await withFailedWrite();
    put(path, `.hoodie/.temp/${time}/MARKERS0`, `../other/a_0-0-0_${time}.parquet.marker.CREATE`);
    await expectRefusal(path, ALONE, /leads outside the table/);
  });

  it('for a plan that is damaged', async () => {
    const { path } = await withFailedWrite();
    put(path, '.hoodie/20300101000000000.rollback.requested', 'no plan');
    await expectRefusal(path, ALONE, /rollback\.requested is damaged/, DamagedFileError);
  });

  it("for a write that the metadata table's compaction has folded in", async () => {
    const path = copyOfTable('v9_mor_metadata_indexes');
    await uncomplete(path, ({ completedWrites }) => completedWrites[1]);
    await expectRefusal(path, ALONE, /the metadata table's compaction \d+ has passed it/);
  });

  it('for a log of its own that holds a commit too', async () => {
    const { path, time } = await withFailedWrite();
    const committed = dataFilesOf(path).find((file) => file.includes('.log.1_'));
    put(path, `east/.group-0_${time}.log.1_0-0-0`, readFileSync(join(path, committed)));
    await expectRefusal(path, ALONE, /holds rows of the commit/);
  });

  it('as work for Hudi, for a resizing of buckets', async () => {
    const path = copyOfTable('v9_mor_replaced');
    await uncomplete(path);
    const time = await uncomplete(path);
    put(path, `.hoodie/.bucket_index/partition_bucket_index_meta/configs/${time}.hashing_config`);
    await expectRefusal(path, ALONE, /changes the buckets/, UnsupportedError);
  });
});
