import { cpSync, rmSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { TableBusyError } from '@laketender/common/errors';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { describe, expect, it } from 'vitest';
import { readRows } from '../../../testing/rows.ts';
import { diagnoseTable, repairTable, rollBackTable } from '../../../testing/services.ts';
import { copyOfTable, filesOf, scratchFolder } from '../../../testing/tables.ts';
import { expectNoTraceOf, LONG_AGO, put, SHARED, timelineOf, uncomplete } from './undone-tables.ts';

const minute = (n) => new Date(LONG_AGO.getTime() + n * 60_000);

async function abandonedIn(path) {
  const { findings } = await diagnoseTable(path, { timezone: 'UTC' });
  return findings.filter(({ rule }) => rule === 'abandoned-write');
}

function age(path, to = LONG_AGO) {
  for (const file of Object.keys(filesOf(path))) utimesSync(file, to, to);
}

/** The last write but one is pending, has been still for long, and has no heartbeat. */
async function overtaken(name = 'v9_mor_payload_default') {
  const path = copyOfTable(name);
  const later = (await timelineOf(path)).completedWrites.at(-1).time;
  const time = await uncomplete(path, ({ completedWrites }) => completedWrites.at(-2));
  age(path);
  return { path, time, later };
}

describe('a write without a heartbeat', () => {
  it.each(['v6_mor_payload_default', 'v9_mor_payload_default'])(
    'is rolled back in %s once a later write has completed',
    async (name) => {
      const { path, time, later } = await overtaken(name);
      const rows = await readRows(path);
      expect(await abandonedIn(path)).toMatchObject([{ evidence: expect.stringContaining(later) }]);

      expect((await rollBackTable(path, SHARED)).receipts).toMatchObject([{ rolledBack: { time } }]);

      await expectNoTraceOf(path, [time]);
      expect(await readRows(path)).toEqual(rows);
    },
  );

  it('is spared while it still makes files', async () => {
    const { path, time } = await overtaken();
    put(path, `.hoodie/.temp/${time}/MARKERS0`);
    const timing = { ...SHARED.timing, hudiExpiryMs: 120_000 };

    expect((await rollBackTable(path, { ...SHARED, timing })).reason).toContain('may be at work');
    expect(await abandonedIn(path)).toEqual([]);
  });

  it('is reported after a day of stillness, though no later write proves it dead', async () => {
    const path = copyOfTable('v8_mor_failed_write');
    age(path, new Date(Date.now() - 23 * 3_600_000));
    expect(await abandonedIn(path)).toEqual([]);
    age(path, new Date(Date.now() - 25 * 3_600_000));

    expect(await abandonedIn(path)).toMatchObject([{ severity: 'high', repairable: true }]);
    expect((await rollBackTable(path, SHARED)).status).toBe('nothing-to-do');
    expect((await repairTable(path, { ...SHARED, rule: 'abandoned-write' })).findings).toEqual([]);
  });
});

describe("a Flink job's pending instant", () => {
  /** Each job is `[id, started, last seen, its ckp_meta]`, in minutes. There, T is the pending write and W the later one. */
  async function flinkTable(jobs, { laterBy = 'flink', isEmpty = false } = {}) {
    const { path, time: written, later } = await overtaken();
    const timeline = await timelineOf(path);
    const time = isEmpty ? String(BigInt(written) + 1n) : written;
    for (const state of isEmpty ? ['requested', 'inflight'] : [])
      put(path, timeline.layout.pendingPath(time, 'deltacommit', state), '', LONG_AGO);
    for (const each of laterBy === 'flink' ? [written, later] : [written])
      truncateSync(join(path, timeline.pathOf(timeline.writeAt(each), 'inflight')));
    put(path, `.hoodie/.heartbeat/${time}`, '', LONG_AGO);
    for (const [id, started, seen, messages = []] of jobs) {
      const suffix = id && `_${id}`;
      put(path, `.hoodie/.aux/view_storage_conf${suffix}`, '', minute(started));
      if (seen !== null) put(path, `.hoodie/.aux/.ids/_${id}`, '', minute(seen));
      for (const message of messages) {
        const name = message.replace(/^[TW]/, (letter) => (letter === 'T' ? time : later));
        put(path, `.hoodie/.aux/ckp_meta${suffix}/${name}`, '', minute(seen));
      }
    }
    return { path, time };
  }
  const [OPEN, DONE] = [['T.INFLIGHT'], ['W.INFLIGHT', 'W.COMPLETED']];

  // prettier-ignore
  it.each([
    ['the only job has gone on', [['', 0, 9]], {}],
    ['the job was submitted again, under the next id', [['', 0, 4, OPEN], ['1', 5, 9, DONE]], {}],
    ['its job has gone on after a failover, beside another', [['', 0, 9, [...OPEN, ...DONE]], ['1', 1, 9]], {}],
    ['every job has gone on', [['', 5, 9, DONE], ['1', 1, 9, DONE]], {}],
    ['it is empty, and of a release that commits no empty one again', [['a', 0, 4, OPEN], ['b', 1, 9, DONE]], { isEmpty: true }],
  ])('is rolled back without force if %s', async (_, jobs, how) => {
    const { path, time } = await flinkTable(jobs, how);
    const { receipts } = await rollBackTable(path, { ...SHARED, instant: time });
    expect(receipts).toMatchObject([{ rolledBack: { time } }]);
  });

  // prettier-ignore
  it.each([
    ['the later write is by Spark', [['', 0, 9]], { laterBy: 'spark' }],
    ['the later write may be by a job that ran beside it', [['', 0, 4], ['1', 1, 9]], {}],
    ['the later write is by a job of another name', [['a', 0, 4, OPEN], ['b', 5, 9, DONE]], {}],
    ['another job may have taken over its id', [['', 8, 9, DONE], ['1', 1, 7, DONE]], {}],
    ['it is unknown when an earlier job stopped', [['1', 0, null], ['', 5, 9]], {}],
    ['it is empty, and of a release that commits empty ones again', [['', 0, 4], ['1', 1, 9]], { isEmpty: true }],
  ])('is kept if %s', async (_, jobs, how) => {
    const { path, time } = await flinkTable(jobs, how);
    const before = filesOf(path);
    for (const instant of [time, undefined]) {
      const refusal = await rollBackTable(path, { ...SHARED, instant }).catch((error) => error);
      expect(refusal).toBeInstanceOf(TableBusyError);
      expect(refusal.message).toMatch(/may commit \d+ again/);
    }
    expect(filesOf(path)).toEqual(before);
  });

  it('is kept while its heartbeat goes on, whatever has completed since', async () => {
    const { path, time } = await flinkTable([['', 0, 9]]);
    put(path, `.hoodie/.heartbeat/${time}`, '', new Date(Date.now() + 60_000));
    expect((await rollBackTable(path, SHARED)).reason).toContain('is still at work');
  });

  it('is no finding while an idle job may keep it open, and one once its heartbeat has stopped', async () => {
    const path = copyOfTable('v9_mor_payload_default');
    const { layout, newestTime } = await timelineOf(path);
    const time = String(BigInt(newestTime) + 1n);
    for (const state of ['requested', 'inflight']) put(path, layout.pendingPath(time, 'deltacommit', state));
    put(path, '.hoodie/.aux/view_storage_conf');
    age(path);
    utimesSync(join(path, '.hoodie/.aux/view_storage_conf'), new Date(), new Date());
    expect(await abandonedIn(path)).toEqual([]);

    put(path, `.hoodie/.heartbeat/${time}`, '', LONG_AGO);
    expect(await abandonedIn(path)).toMatchObject([{ remedy: expect.stringContaining('restart that job') }]);
  });
});

it('takes a commit that came after its rollback out of the metadata table', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const time = await uncomplete(path);
  const frozen = join(scratchFolder(), 'metadata');
  cpSync(join(path, METADATA_FOLDER), frozen, { recursive: true });
  await rollBackTable(path, { ...SHARED, force: true });
  rmSync(join(path, METADATA_FOLDER), { recursive: true });
  cpSync(frozen, join(path, METADATA_FOLDER), { recursive: true });
  put(path, `.hoodie/.heartbeat/${time}`);
  expect(await abandonedIn(path)).toMatchObject([{ summary: expect.stringContaining('metadata table') }]);

  const { receipts } = await rollBackTable(path, SHARED);

  expect(receipts).toMatchObject([{ rolledBack: { time }, reachedMetadataTable: true }]);
  await expectNoTraceOf(path, [time]);
});

it('removes the logs that Hudi 1.2 writes to the metadata table after a rollback, without an instant', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const time = await uncomplete(path);
  await rollBackTable(path, { ...SHARED, force: true });
  const log = `files/.files-0000-0_${time}.log.1_2-68-414`;
  put(path, `${METADATA_FOLDER}/${log}`);
  put(path, `${METADATA_FOLDER}/.hoodie/.temp/${time}/${log}.marker.CREATE`);

  expect((await rollBackTable(path, SHARED)).receipts).toMatchObject([{ rolledBack: { time } }]);
  await expectNoTraceOf(path, [time]);
});
