import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { readRows } from '../../../testing/rows.ts';
import { clusterTable, expirePartitions } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';

const TIMING = { clockSkewMs: 0, readerStartMs: 0, quietMs: 0, pollMs: 10 };
const SHARED = { lock: { provider: 'filesystem' }, timing: TIMING };
const UPDATE = { p: [{ fileId: 'group-0', numUpdateWrites: 1 }] };
const UNPLACED_INSERT = { p: [{ fileId: '', numInserts: 1 }] };
const ELSEWHERE = { q: [{ fileId: '', numInserts: 1 }] };

const cluster = (table, options) => clusterTable(table.path, { ...SHARED, sortBy: ['id'], ...options });
const expire = (table, options) => expirePartitions(table.path, { ...SHARED, olderThanDays: 1, ...options });
const timelineOf = async ({ path }) => (await openTable(path)).timeline;
const idsOf = async ({ path }) => (await readRows(path)).map(({ id }) => id);
const baseFilesOf = ({ path }) => readdirSync(join(path, 'p')).filter((name) => name.endsWith('.parquet'));
const pendingOf = async (table) => (await timelineOf(table)).pendingWrites.map(({ time }) => time);

function tableWithRow(version) {
  const table = new SyntheticTable({ version });
  table.upsert([{ id: 'a', ts: 1n }]);
  return table;
}

/** As a Spark writer does once it has looked its keys up. */
function announce(table, { time }, partitionToWriteStats, operationType = 'UPSERT') {
  const profile = JSON.stringify({ partitionToWriteStats, operationType });
  writeFileSync(join(table.timeline, `${time}.deltacommit.inflight`), profile);
}

/** Acts once the service has its result, and waits for a write in flight. */
function whenWaiting(act) {
  return { onProgress: (message) => message.startsWith('Waiting for a safe moment') && act() };
}

describe.each([6, 9])('on table version %i', (version) => {
  describe.each([
    ['a clustering', cluster],
    ['an expiry', expire],
  ])('%s', (_, serve) => {
    it('is dropped without a trace if a write commits to its file group meanwhile', async () => {
      const table = tableWithRow(version);
      const write = table.begin().rows([{ id: 'b', ts: 1n }]);

      const outcome = await serve(table, whenWaiting(write.commit));

      expect(outcome).toMatchObject({ status: 'nothing-to-do', receipts: [] });
      expect(outcome.reason).toMatch(new RegExp(`deltacommit ${write.time} changes file groups.*dropped`));
      expect(await idsOf(table)).toEqual(['a', 'b']);
      expect((await timelineOf(table)).instants.map(({ action }) => action)).toEqual([
        'deltacommit',
        'deltacommit',
      ]);
      expect(baseFilesOf(table)).toEqual([]);
    });

    it('gives way to an update in flight, and keeps the request that this write may still read', async () => {
      const table = tableWithRow(version);
      const write = table.begin().rows([{ id: 'b', ts: 1n }]);

      const outcome = await serve(
        table,
        whenWaiting(() => announce(table, write, UPDATE)),
      );

      expect(outcome.reason).toMatch(/changes file groups/);
      expect(await pendingOf(table)).toEqual([write.time]);
      const timeline = await timelineOf(table);
      const ours = timeline.completedWrites.at(-1);
      expect(ours).toMatchObject({ action: 'replacecommit', files: { requested: expect.any(String) } });
      const { partitionToWriteStats, partitionToReplaceFileIds } = await timeline.commitMetadata(ours);
      expect([partitionToWriteStats, partitionToReplaceFileIds]).toEqual([{}, {}]);
      expect(baseFilesOf(table)).toEqual([]);
      write.commit();
      expect(await idsOf(table)).toEqual(['a', 'b']);
    });

    it('commits beside a write in flight that goes elsewhere', async () => {
      const table = tableWithRow(version);
      const write = table.begin();

      const outcome = await serve(
        table,
        whenWaiting(() => announce(table, write, ELSEWHERE)),
      );

      expect(outcome.status).toBe('done');
      expect(await pendingOf(table)).toEqual([write.time]);
    });

    it('is dropped if a write never says where it goes', async () => {
      const table = tableWithRow(version);
      const write = table.begin();

      const outcome = await serve(table, { timing: { ...TIMING, writeWaitMs: 50 } });

      expect(outcome.reason).toMatch(/no safe moment.*dropped/);
      expect(await pendingOf(table)).toEqual([write.time]);
      expect(await idsOf(table)).toEqual(['a']);
    });

    it('commits beside the instant that an append job keeps open', async () => {
      const table = tableWithRow(version);
      const earlier = new Date(Date.now() - 10_000);
      utimesSync(join(table.timeline, `${table.begin().time}.deltacommit.inflight`), earlier, earlier);
      expect((await serve(table, { writer: { engine: 'flink', job: 'append' } })).status).toBe('done');
    });

    it("does not take an inflight file that is still being filled for an append job's", async () => {
      const table = tableWithRow(version);
      const write = table.begin();
      const inflight = join(table.timeline, `${write.time}.deltacommit.inflight`);
      // It stays new, however long the rewrite takes.
      const later = new Date(Date.now() + 60_000);
      utimesSync(inflight, later, later);
      const fillSoon = whenWaiting(() => setTimeout(() => announce(table, write, UPDATE), 300));

      const outcome = await serve(table, { writer: { job: 'append' }, ...fillSoon });

      expect(outcome.reason).toMatch(/changes file groups/);
    });
  });

  it('a clustering claims no file group while it is pending, and names its inputs once complete', async () => {
    const table = tableWithRow(version);
    const write = table.begin();
    const planOf = async (state) => {
      const opened = await openTable(table.path);
      const instant = opened.timeline.instants.find((each) => each.action !== 'deltacommit');
      expect(instant.state).toBe(state);
      return (await readReplaceRequest(opened, instant)).clustering;
    };
    let pending;

    await cluster(
      table,
      whenWaiting(() => (pending = planOf('inflight').finally(() => announce(table, write, ELSEWHERE)))),
    );

    expect((await pending).groups).toEqual([]);
    expect(await planOf('completed')).toMatchObject({
      sortBy: ['id'],
      groups: [{ slices: [{ partition: 'p', fileId: 'group-0' }] }],
    });
  });

  it('a clustering does not commit beside inserts that Spark may pack into its files', async () => {
    const table = tableWithRow(version);
    announce(table, table.begin(), UNPLACED_INSERT, 'INSERT');
    const outcome = await cluster(table, { timing: { ...TIMING, writeWaitMs: 50 } });
    expect(outcome.reason).toMatch(/no safe moment/);
  });

  it('a clustering commits beside inserts once the writer has shown that it opens new files', async () => {
    const table = tableWithRow(version);
    const first = table.begin();
    const commitAndGoOn = () => {
      announce(table, table.begin(), UNPLACED_INSERT, 'INSERT');
      const stats = { p: [{ fileId: 'new-0', prevCommit: 'null', numInserts: 1 }] };
      const name = version === 6 ? first.time : `${first.time}_${table.tick()}`;
      const commit = JSON.stringify({ partitionToWriteStats: stats, operationType: 'INSERT' });
      writeFileSync(join(table.timeline, `${name}.deltacommit`), commit);
    };

    expect((await cluster(table, whenWaiting(commitAndGoOn))).status).toBe('done');
  });

  it('a cancelled clustering leaves nothing pending beside a write', async () => {
    const table = tableWithRow(version);
    const write = table.begin();
    const cancel = new AbortController();

    await expect(
      cluster(table, { signal: cancel.signal, ...whenWaiting(() => cancel.abort(new Error('cancelled'))) }),
    ).rejects.toThrow('cancelled');

    expect(await pendingOf(table)).toEqual([write.time]);
    expect(baseFilesOf(table)).toEqual([]);
  });

  it('an expiry does not put an older schema over that of a write in flight', async () => {
    const table = tableWithRow(version);
    announce(table, table.begin(), ELSEWHERE);
    await expire(table);
    const timeline = await timelineOf(table);
    const { extraMetadata } = await timeline.commitMetadata(timeline.completedWrites.at(-1));
    expect(extraMetadata).not.toHaveProperty('schema');
  });
});
