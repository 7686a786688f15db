import { cpSync, mkdirSync, readdirSync, renameSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import { factsSchema } from '@laketender/contracts/facts';
import { observationSchema } from '@laketender/contracts/timeline';
import { TableRoots } from '@laketender/security/table-roots';
import { FORMAT_CHECKS } from '@laketender/services/doctor/format-checks';
import { runChecks } from '@laketender/services/doctor/run-checks';
import { TableWatch } from '@laketender/services/table-watch/table-watch';
import { movementSince } from '@laketender/services/table-watch/timeline-mark';
import { openStorage, openWritableStorage } from '@laketender/storage/open-storage';
import { carryForward, rangeOf } from '@laketender/store/rows/sample-steps';
import { noteAsOurs } from '@laketender/table-format/instants/signature';
import { loadTable, openTable } from '@laketender/table-format/table/hudi-table';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { describe, expect, it } from 'vitest';
import { cleanTable, clusterTable, compactTable } from '../../../testing/services.ts';
import { caseOf, copyOfTable, scratchFolder } from '../../../testing/tables.ts';
import { observeIfChanged, observeInFull } from '../src/observe.ts';
import { pauseAfter } from '../src/pauses.ts';
import { Watches } from '../src/watches.ts';

const ALONE = { lock: { provider: 'none' } } as const;

/** A table through the storage port, with a note of each call. `until` hides the files that were written later. */
function watched(path: string, timezone?: string) {
  const real = openStorage(path);
  const state = {
    calls: [] as string[],
    until: Infinity,
    before: (() => undefined) as (call: string) => void,
  };
  const list = async (folder: string) =>
    (await real.list(folder)).filter((each) => each.isFolder || each.modifiedMs <= state.until);
  const shown = { list, listNames: async (folder: string) => (await list(folder)).map(({ name }) => name) };
  const storage = new Proxy(real, {
    get(target, name: string) {
      const member = shown[name] ?? target[name];
      if (typeof member !== 'function') return member;
      return (...args: string[]) => {
        if (name !== 'describe') state.calls.push(`${name} ${args[0]}`);
        state.before(`${name} ${args[0]}`);
        return member.apply(target, args);
      };
    },
  });
  const watch = new TableWatch(storage, timezone);
  const from = { storage, watch: () => watch, signal: new AbortController().signal };
  return Object.assign(state, {
    from,
    observe: () => observeInFull(from),
    afresh: () => observeInFull({ ...from, watch: () => new TableWatch(storage, timezone) }),
    /** The folders of data that were listed since this was last asked. */
    listed: () =>
      state.calls
        .splice(0)
        .flatMap((call) => /^list (?!\.hoodie)(.*)/.exec(call)?.[1] ?? [])
        .sort(),
  });
}

const factsAt = async (path: string, timezone?: string) => (await watched(path, timezone).observe()).facts;
const utcOf = (time: string) => new Date(wallTimeOf(time)).toISOString();
const filesUnder = (path: string) =>
  readdirSync(path, { recursive: true, encoding: 'utf8' }).map((each) => join(path, each));
const completionsOf = async (path: string) => {
  const { timeline } = await loadTable(openStorage(path));
  const completed = timeline.instants.filter(({ state }) => state === 'completed');
  return completed
    .map((instant) => statSync(join(path, timeline.pathOf(instant))).mtimeMs)
    .sort((a, b) => a - b);
};

describe('the facts of a table that Hudi wrote', () => {
  it.each([
    'v6_mor_backlog',
    'v6_cow_small_files',
    'v6_mor_empty',
    'v6_cow_orc',
    'v8_mor_archived',
    'v8_mor_restored',
    'v9_mor_hive_partitions',
    'v9_mor_replaced',
    'v9_mor_upgraded',
  ])('count the latest slices of %s as Hudi lists them', async (name) => {
    const path = copyOfTable(name);
    const { facts, observation } = await watched(path).observe();
    const slices = caseOf(name).latestFileSlices;
    const sizesOf = (pick) =>
      slices.flatMap((slice) => pick(slice).map((file) => statSync(join(path, slice.partition, file)).size));
    const [bases, logs] = [
      sizesOf(({ baseFile }) => (baseFile ? [baseFile] : [])),
      sizesOf(({ logFiles }) => logFiles),
    ];
    const total = (sizes: number[]) => sizes.reduce((a, b) => a + b, 0);
    expect(observationSchema.parse(observation)).toMatchObject({
      fileGroups: slices.length,
      baseFiles: bases.length,
      baseBytes: total(bases),
      logFiles: logs.length,
      logBytes: total(logs),
    });
    expect(factsSchema.parse(facts).backlog).toMatchObject({
      fileGroups: slices.filter(({ logFiles }) => logFiles.length > 0).length,
      logBytes: total(logs),
    });
  });

  it.each(['v6_cow_small_files', 'v9_mor_replaced'])(
    'call superseded in %s what a clean down to one version would delete',
    async (name) => {
      const path = copyOfTable(name);
      const { observation } = await watched(path).observe();
      const { plans } = await cleanTable(path, { ...ALONE, keepVersions: 1, dryRun: true });
      expect(plans).toMatchObject([
        { files: observation.supersededFiles, bytes: observation.supersededBytes },
      ]);
    },
  );

  it('date the backlog from the first commit to a log, and take the rate from the commits after the first', async () => {
    const { completedInstants, steps } = caseOf('v9_mor_backlog');
    const ends = completedInstants.map(({ completionTime }) => utcOf(completionTime));
    const rows = steps.slice(1).reduce((sum, { inputRows }) => sum + inputRows, 0);
    const { backlog, writes } = await factsAt(copyOfTable('v9_mor_backlog'));
    expect(backlog).toMatchObject({ deltaCommits: 5, oldestLogAt: ends[1] });
    expect(writes).toMatchObject({ completed: 5, lastAt: ends[4], amplification: 1 });
    const intervals = ends.slice(1).map((end, i) => Date.parse(end) - Date.parse(ends[i]));
    expect(writes.intervalMs).toBe(intervals.sort((a, b) => a - b)[1]);
    expect(writes.recordsPerSecond).toBeCloseTo((1000 * rows) / (Date.parse(ends[4]) - Date.parse(ends[0])));
  });

  it('show that copy-on-write writes more rows than it changes, and where the small files are', async () => {
    const { writes, crowded } = await factsAt(copyOfTable('v6_cow_small_files'));
    const inEast = caseOf('v6_cow_small_files').latestFileSlices.filter(
      ({ partition }) => partition === 'east',
    );
    expect(writes.amplification).toBeGreaterThan(1);
    const { sizes } = crowded.find(({ partition }) => partition === 'east')!;
    expect(sizes).toHaveLength(inEast.length);
    expect(sizes).toEqual(sizes.toSorted((a, b) => a - b));
  });

  it("leave out of the backlog what a writer's plan claims, and a log that no commit wrote", async () => {
    expect(await factsAt(copyOfTable('v6_mor_pending'))).toMatchObject({
      pending: [{ kind: 'compaction', state: 'requested', attemptBy: null }],
      backlog: { fileGroups: 0, oldestLogAt: null, deltaCommits: 1 },
    });

    const path = copyOfTable('v6_mor_backlog');
    for (const { time } of caseOf('v6_mor_backlog').completedInstants.slice(1)) {
      renameSync(`${path}/.hoodie/${time}.deltacommit`, join(scratchFolder(), time));
    }
    const { facts, observation } = await watched(path).observe();
    expect(observation.logFiles).toBeGreaterThan(0);
    expect(facts.backlog).toMatchObject({ fileGroups: 0, oldestLogAt: null });
  });

  it('name buckets, Flink, and the services that the writer ran', async () => {
    const path = copyOfTable('v8_mor_bucket');
    expect(await factsAt(path)).toMatchObject({ writerSigns: { hasBuckets: true, engine: null } });
    mkdirSync(`${path}/.hoodie/.aux/ckp_meta`, { recursive: true });
    expect(await factsAt(path)).toMatchObject({ writerSigns: { engine: 'flink' } });
    const servicesOf = async (name: string) =>
      Object.keys((await factsAt(copyOfTable(name))).runByOthers).sort();
    expect(await servicesOf('v6_mor_archived')).toEqual(['cleaning', 'compaction']);
    expect(await servicesOf('v6_mor_replaced')).toEqual(['clustering']);
    expect(await servicesOf('v9_mor_rolled_back')).toEqual(['rollback']);
    expect(await servicesOf('v9_mor_log_compacted')).toEqual([]);
  });
});

describe('moments', () => {
  const lastWrite = caseOf('v9_mor_backlog').completedInstants.at(-1).completionTime;
  const hoursBefore = (hours: number) => new Date(wallTimeOf(lastWrite) - hours * HOUR).toISOString();
  const withFileTimes = (path: string, change: (ms: number) => number) => {
    for (const file of filesUnder(path)) utimesSync(file, new Date(), change(statSync(file).mtimeMs) / 1000);
    return path;
  };

  it("are in UTC, by the files' times, whatever zone is declared", async () => {
    const path = withFileTimes(copyOfTable('v9_mor_backlog'), (ms) => ms - 5.5 * HOUR);
    for (const zone of [undefined, 'Asia/Kolkata', 'America/Lima']) {
      expect((await factsAt(path, zone)).writes.lastAt).toBe(hoursBefore(5.5));
    }
  });

  it('are those of the writes in a copy, by the declared zone, and never after the copying', async () => {
    const copiedAt = (hoursLater: number) =>
      withFileTimes(copyOfTable('v9_mor_backlog'), () => wallTimeOf(lastWrite) + hoursLater * HOUR);
    expect((await factsAt(copiedAt(100))).writes.lastAt).toBe(hoursBefore(0));
    expect((await factsAt(copiedAt(100), 'Asia/Tokyo')).writes.lastAt).toBe(hoursBefore(9));
    expect((await factsAt(copiedAt(-2.9))).writes.lastAt).toBe(hoursBefore(3));
  });

  it('end a write of table version 6 when its file was written, or in a copy when it began', async () => {
    const path = copyOfTable('v6_mor_backlog');
    const { time } = caseOf('v6_mor_backlog').completedInstants.at(-1);
    const written = new Date(Math.floor(statSync(`${path}/.hoodie/${time}.deltacommit`).mtimeMs));
    expect((await factsAt(path)).writes.lastAt).toBe(written.toISOString());
    withFileTimes(path, () => written.getTime() + 100 * HOUR);
    expect((await factsAt(path)).writes.lastAt).toBe(utcOf(time));
  });
});

describe('a later observation', () => {
  it.each([
    ['v6_mor_backlog', '.hoodie'],
    ['v9_mor_backlog', '.hoodie/timeline'],
  ])('at an unchanged %s is one listing, with nothing cached', async (name, folder) => {
    const path = copyOfTable(name);
    const { timelineMark, facts } = await watched(path).observe();
    const table = watched(path);
    expect(await observeIfChanged(table.from, timelineMark, facts.pending)).toEqual({ found: 'no-change' });
    expect(table.calls).toEqual([`listNames ${folder}`]);
  });

  it('reads only heartbeats besides, while something is pending', async () => {
    const path = copyOfTable('v8_mor_failed_write');
    const table = watched(path);
    const { timelineMark, facts } = await table.observe();
    expect(facts.pending).toMatchObject([
      { kind: 'write', state: 'inflight', attemptBy: 'other', heartbeatAt: null },
    ]);
    const heartbeat = `.hoodie/.heartbeat/${facts.pending[0]!.time}`;
    mkdirSync(`${path}/.hoodie/.heartbeat`, { recursive: true });
    writeFileSync(join(path, heartbeat), '');
    utimesSync(join(path, heartbeat), 1e9, 1e9);
    table.calls.length = 0;
    expect(await observeIfChanged(table.from, timelineMark, facts.pending)).toMatchObject({
      pending: [{ heartbeatAt: '2001-09-09T01:46:40.000Z' }],
    });
    expect(table.calls).toEqual(['listNames .hoodie/timeline', `read ${heartbeat}`, `stat ${heartbeat}`]);
  });

  it('remembers that a write had a heartbeat, once its writer has removed that', async () => {
    const path = copyOfTable('v8_mor_failed_write');
    const table = watched(path);
    const { timelineMark, facts } = await table.observe();
    expect(facts.pending[0]).not.toHaveProperty('lostHeartbeat');
    const beating = [{ ...facts.pending[0]!, heartbeatAt: new Date().toISOString() }];
    for (const mark of [timelineMark, null]) {
      const result = await observeIfChanged(table.from, mark, beating);
      expect(result.facts ?? result).toMatchObject({ pending: [{ heartbeatAt: null, lostHeartbeat: true }] });
    }
  });

  it('counts the replaced files that a pending write holds back, and names that write', async () => {
    const path = copyOfTable('v8_mor_failed_write');
    await compactTable(path, { ...ALONE, timezone: 'UTC' });
    const { pending, superseded } = (await watched(path).observe()).facts;
    expect(superseded).toMatchObject([{ files: 4, heldBy: pending[0]!.time }]);
  });

  it('lists a timeline that has moved once, and lends its reading to the doctor', async () => {
    const path = copyOfTable('v9_mor_backlog');
    const table = watched(path);
    table.until = (await completionsOf(path))[1]!;
    const { timelineMark } = await table.observe();
    table.until = Infinity;
    table.calls.length = 0;

    const { found, reading, ...sighting } = await observeIfChanged(table.from, timelineMark, []);
    const checks = FORMAT_CHECKS.filter(({ isQuick }) => isQuick);
    const { violations } = await runChecks(table.from.storage, checks, { keepMax: 2 }, undefined, reading);

    expect(table.calls.filter((call) => call === 'listNames .hoodie/timeline')).toHaveLength(1);
    expect(violations).toMatchObject([
      { check: { rule: 'archival-blocked' }, evidence: expect.stringContaining('5 completed') },
    ]);
    expect([found, sighting]).toEqual(['all', await table.afresh()]);
  });

  it('does not go back to a listing that is older than its last', async () => {
    const path = copyOfTable('v9_mor_backlog');
    const [first, second] = await completionsOf(path);
    const table = watched(path);
    table.until = first!;
    const { timelineMark } = await table.observe();
    table.until = second!;
    const older = await movementSince(table.from.storage, timelineMark);
    table.until = Infinity;
    await table.observe();

    expect((await table.from.watch().observe(undefined, older!)).instants).toHaveLength(5);
  });

  it('lists only the partitions that new instants touched, and reads no older write again', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const [, second, clustering, overwrite] = await completionsOf(path);
    const table = watched(path);
    table.until = second!;
    const { timelineMark } = await table.observe();
    expect(table.listed()).toEqual(['', 'east', 'west']);
    table.until = clustering!;
    expect(await observeIfChanged(table.from, timelineMark, [])).toMatchObject({ found: 'all' });
    expect(table.calls.filter((call) => /^read .*deltacommit/.test(call))).toEqual([]);
    expect(table.listed()).toEqual(['east']);
    table.until = overwrite!;
    await table.observe();
    expect(table.listed()).toEqual(['west']);
  });

  it.each([
    'v6_mor_backlog',
    'v6_mor_rolled_back',
    'v6_cow_small_files',
    'v8_mor_pending',
    'v9_mor_replaced',
  ])('agrees with a first one, after each instant of %s', async (name) => {
    const path = copyOfTable(name);
    const table = watched(path);
    for (table.until of await completionsOf(path))
      expect(await table.observe()).toEqual(await table.afresh());
  });

  it("follows our services, and takes none of them for another's", async () => {
    const path = copyOfTable('v9_mor_pending');
    const table = watched(path);
    const after = async (service: Promise<unknown>) => {
      await service;
      const sighting = await table.observe();
      expect(sighting).toEqual(await table.afresh());
      expect(sighting.facts.runByOthers).toEqual({});
      return sighting;
    };
    const first = await table.observe();
    expect((await after(compactTable(path, ALONE))).observation).toMatchObject({
      pendingCompactions: [],
      logFiles: 0,
    });
    const clustered = await after(clusterTable(path, ALONE));
    expect(clustered.observation.supersededFiles).toBeGreaterThan(0);
    expect(clustered.facts.writes.lastAt).toBe(first.facts.writes.lastAt);
    expect((await after(cleanTable(path, { ...ALONE, keepVersions: 1 }))).facts.superseded).toEqual([]);
  });

  it('takes for ours what Spark ran for us', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const table = watched(path);
    const { time } = (await table.observe()).facts.runByOthers.clustering!;
    const hold = {
      table: await openTable(path),
      storage: openWritableStorage(path),
    } as LockedTable;
    await noteAsOurs(hold, '20200101000000000');
    await noteAsOurs(hold, time);
    expect((await table.observe()).facts.runByOthers).toEqual({});
    expect(readdirSync(`${path}/.hoodie/.laketender/ran`)).toEqual([time]);
  });

  it('lists everything when another table has come to lie at the path', async () => {
    const path = copyOfTable('v9_mor_replaced');
    const table = watched(path);
    await table.observe();
    renameSync(path, `${path}-old`);
    cpSync(copyOfTable('v9_mor_backlog'), path, { recursive: true, preserveTimestamps: true });
    expect(await table.observe()).toEqual(await table.afresh());
  });

  it('goes on from where one was cut short', async () => {
    const table = watched(copyOfTable('v9_mor_hive_partitions'));
    const limit = new AbortController();
    table.before = (call) => /^list .*zone=/.test(call) && limit.abort(new Error('Too long'));
    await expect(observeInFull({ ...table.from, signal: limit.signal })).rejects.toThrow('Too long');
    table.listed();
    const resumed = await table.observe();
    expect(table.listed().map((folder) => folder.split('/')[1])).toEqual(['zone=2', 'zone=3', 'zone=1']);
    expect(resumed).toEqual(await table.afresh());
  });

  it('comes later the longer a table has been idle, within a bound', () => {
    expect([0, 5 * MINUTE, 10 * MINUTE, DAY].map((idleMs) => pauseAfter(idleMs, 30_000) / 1000)).toEqual([
      30, 30, 60, 300,
    ]);
  });
});

describe('the cache', () => {
  const watchesOf = (cacheBytes: number, observationTimeoutMs = 60_000) =>
    new Watches(new TableRoots(undefined), { cacheBytes, timeoutMs: observationTimeoutMs });

  it.each([
    [1_000_000, true],
    [15_000, false],
  ])('of %d bytes keeps a table while another is looked at: %s', async (bytes, isKept) => {
    const watches = watchesOf(bytes);
    const [one, other] = [copyOfTable('v9_mor_backlog'), copyOfTable('v6_mor_backlog')];
    const watchOf = (path: string) =>
      watches.withWatch({ path, writer: {} }, async ({ watch }) => (await watch().observe(), watch()));
    const first = await watchOf(one);
    expect(await watchOf(one)).toBe(first);
    await watchOf(other);
    expect((await watchOf(one)) === first).toBe(isKept);
  });

  it('gives up on storage that never answers', async () => {
    const result = watchesOf(1000, 1).withWatch(
      { path: scratchFolder(), writer: {} },
      () => new Promise(() => undefined),
    );
    await expect(result).rejects.toThrow('LAKETENDER_OBSERVE_LIMIT_SECONDS');
  });
});

describe('history', () => {
  const now = Date.parse('2030-01-10T12:00:30Z');

  it.each([
    [1, MINUTE, 60],
    [3, MINUTE, 180],
    [24, 10 * MINUTE, 144],
    [168, HOUR, 168],
    [720, DAY, 30],
  ])('covers %d hours in steps of %d ms', (hours, stepMs, count) => {
    const range = rangeOf(hours, now);
    expect(range.stepMs).toBe(stepMs);
    expect(carryForward([{ at: new Date(0) }], range)).toHaveLength(count);
  });

  it('holds a sample until the next, and shows nothing before the first', () => {
    const samples = ['11:57', '11:59'].map((name) => ({ name, at: new Date(`2030-01-10T${name}:00Z`) }));
    const points = carryForward(samples, rangeOf(1, now)).map(({ atMs, sample }) => [
      new Date(atMs).toISOString().slice(11, 19),
      sample.name,
    ]);
    expect(points).toEqual([
      ['11:58:00', '11:57'],
      ['11:59:00', '11:57'],
      ['12:00:00', '11:59'],
      ['12:00:30', '11:59'],
    ]);
  });
});
