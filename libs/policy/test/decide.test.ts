import { SCHEDULED_SERVICES } from '@laketender/contracts/facts';
import { newJobSchema } from '@laketender/contracts/job-requests';
import { settingsSchema } from '@laketender/contracts/settings';
import { NO_WRITER_SIGNS } from '@laketender/contracts/writer-profile';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decide, servicesInNeed } from '../src/decide.ts';
import { findingsOf, healthOf } from '../src/findings.ts';
import { BUILT_IN_PROFILES } from '../src/profiles/built-in.ts';
import { contradictionIn, resolveSettings } from '../src/profiles/resolve.ts';
import { isOpen, nextChange } from '../src/profiles/windows.ts';

const [MINUTE, HOUR, MIB] = [60_000, 3_600_000, 2 ** 20];
const NOW = Date.parse('2026-03-04T12:00:00Z');
const ago = (ms) => new Date(NOW - ms).toISOString();
const settingsOf = (name) => BUILT_IN_PROFILES[name].settings;

const NO_BACKLOG = {
  fileGroups: 0,
  baseBytes: 0,
  logFiles: 0,
  logBytes: 0,
  deltaCommits: 0,
  oldestLogAt: null,
};
const WRITES = { completed: 5, oldest: [], lastAt: ago(HOUR), recordsPerSecond: null, amplification: null };
const FACTS = {
  ...{
    type: 'MERGE_ON_READ',
    tableVersion: 9,
    writerSigns: NO_WRITER_SIGNS,
    pending: [],
    writes: WRITES,
  },
  ...{
    backlog: NO_BACKLOG,
    crowded: [],
    superseded: [],
    oldestPartitionAt: ago(HOUR),
    metadataDeltaCommits: 1,
    runByOthers: {},
  },
};
const backlog = (changes) => ({
  backlog: {
    fileGroups: 1,
    baseBytes: 100 * MIB,
    logFiles: 1,
    logBytes: MIB,
    deltaCommits: 1,
    oldestLogAt: ago(MINUTE),
    ...changes,
  },
});
const DUE = backlog({ deltaCommits: 30 });
const crowded = (quietMs) => ({
  crowded: [
    {
      partition: 'p',
      lastWriteAt: ago(quietMs),
      bytes: 500 * MIB,
      sizes: [1, 2, 3, 4, 100].map((n) => n * MIB),
    },
  ],
});
const appended = (sizes) => ({
  crowded: [{ partition: 'p', lastWriteAt: ago(0), bytes: 500 * MIB, sizes: sizes.map((n) => n * MIB) }],
  writerSigns: { ...NO_WRITER_SIGNS, engine: 'flink', onlyAppends: true },
});
const superseded = (age, writesAfter) => ({
  superseded: [{ time: '20260101000000000', at: ago(age), writesAfter, files: 2, bytes: MIB }],
});
const pending = (kind, changes) => ({
  pending: [
    {
      time: '20260304115900000',
      kind,
      state: 'requested',
      since: ago(MINUTE),
      attemptBy: null,
      heartbeatAt: null,
      ...changes,
    },
  ],
});
const longTimeline = (age) => ({
  writes: {
    ...WRITES,
    completed: 31,
    oldest: Array.from({ length: 31 }, (_, n) => ({ time: `202601010000000${10 + n}`, at: ago(age - n) })),
  },
});
const job = (service, state, endedAgo, took = null) => ({
  service,
  state,
  reason: 'Because.',
  endedAt: endedAgo === null ? null : NOW - endedAgo,
  took,
});

function situation(facts = {}, { profile = 'olap', overrides = {}, now = NOW, ...rest } = {}) {
  return {
    ...resolveSettings({ profile, overrides, switches: [] }, settingsOf, now),
    ...{
      now,
      facts: { ...FACTS, ...facts },
      observationError: null,
      doctorFindings: [],
      lock: { provider: 'filesystem' },
      writer: {},
      paused: false,
    },
    ...{
      managedSince: NOW - 48 * HOUR,
      changedAt: NOW - 48 * HOUR,
      checkpoints: [],
      jobs: [],
      bytesLastDay: 0,
      previous: [],
    },
    ...rest,
  };
}
const decisionOf = (service, ...args) =>
  decide(situation(...args)).decisions.find((each) => each.service === service);

describe('what falls due', () => {
  it.each([
    ['compaction', 'two delta commits', backlog({ deltaCommits: 2 }), 'not-needed', 'not-needed'],
    ['compaction', 'three', backlog({ deltaCommits: 3 }), 'due', 'not-needed'],
    ['compaction', 'twenty', backlog({ deltaCommits: 20 }), 'due', 'due'],
    ['compaction', 'a log of 10 minutes', backlog({ oldestLogAt: ago(10 * MINUTE) }), 'due', 'not-needed'],
    ['compaction', 'a log of 6 hours', backlog({ oldestLogAt: ago(6 * HOUR) }), 'due', 'due'],
    ['compaction', 'logs at 10%', backlog({ logBytes: 10 * MIB }), 'due', 'not-needed'],
    ['compaction', 'logs with no base file', backlog({ baseBytes: 0 }), 'due', 'due'],
    [
      'compaction',
      'commits that wrote no log',
      { backlog: { ...NO_BACKLOG, deltaCommits: 50 } },
      'not-needed',
      'not-needed',
    ],
    ['compaction', "a writer's plan", pending('compaction'), 'due', 'due'],
    ['clustering', 'small files in a busy partition', crowded(59 * MINUTE), 'not-needed', 'not-needed'],
    ['clustering', 'the same after an hour', crowded(HOUR), 'due', 'not-needed'],
    ['clustering', 'and after a day', crowded(24 * HOUR), 'due', 'due'],
    [
      'clustering',
      'but under a bucket index',
      { ...crowded(24 * HOUR), writerSigns: { ...NO_WRITER_SIGNS, hasBuckets: true } },
      'not-needed',
      'not-needed',
    ],
    [
      'clustering',
      'or under Flink',
      { ...crowded(24 * HOUR), writerSigns: { ...NO_WRITER_SIGNS, engine: 'flink' } },
      'not-needed',
      'not-needed',
    ],
    ['clustering', 'but at once under an append job of Flink', appended([1, 1, 1, 1]), 'due', 'due'],
    [
      'clustering',
      'unless it would mostly rewrite its last result',
      appended([1, 1, 1, 50]),
      'not-needed',
      'not-needed',
    ],
    ['clustering', 'or until those files are many', appended([...Array(19).fill(1), 50]), 'due', 'due'],
    ['clustering', 'beside a write in flight', { ...crowded(24 * HOUR), ...pending('write') }, 'due', 'due'],
    ['cleaning', 'old files within 10 commits', superseded(100 * HOUR, 9), 'not-needed', 'not-needed'],
    ['cleaning', 'files within 6 hours', superseded(5 * HOUR, 50), 'not-needed', 'not-needed'],
    ['cleaning', 'files past both', superseded(6 * HOUR, 10), 'due', 'not-needed'],
    ['cleaning', 'files past 72 hours', superseded(72 * HOUR, 10), 'due', 'due'],
    ['archival', 'a long, young timeline', longTimeline(HOUR), 'not-needed', 'not-needed'],
    ['archival', 'a long, old one', longTimeline(7 * HOUR), 'due', 'not-needed'],
    ['rollback', 'a live write', pending('write', { heartbeatAt: ago(MINUTE) }), 'not-needed', 'not-needed'],
    [
      'rollback',
      'an old write with no heartbeat',
      pending('write', { since: ago(99 * HOUR) }),
      'not-needed',
      'not-needed',
    ],
    ['rollback', 'a dead write', pending('write', { heartbeatAt: ago(HOUR) }), 'due', 'due'],
    [
      'rollback',
      "a dead write of Flink's",
      {
        ...pending('write', { heartbeatAt: ago(HOUR) }),
        writerSigns: { ...NO_WRITER_SIGNS, engine: 'flink' },
      },
      'not-needed',
      'not-needed',
    ],
    ['metadata', "what is still the writers'", { metadataDeltaCommits: 29 }, 'not-needed', 'not-needed'],
    ['metadata', 'what they have neglected', { metadataDeltaCommits: 30 }, 'due', 'due'],
    [
      'metadata',
      'what Flink leaves to us',
      { metadataDeltaCommits: 10, tableVersion: 9, writerSigns: { ...NO_WRITER_SIGNS, engine: 'flink' } },
      'due',
      'due',
    ],
    ['expiry', 'any age', { oldestPartitionAt: ago(1e5 * HOUR) }, 'off', 'off'],
  ])('%s, on %s', (service, _what, facts, olap, etl) => {
    const states = ['olap', 'etl', 'observe'].map((profile) => decisionOf(service, facts, { profile }).state);
    expect(states).toEqual([olap, etl, 'off']);
    const { next } = decide(situation(facts));
    if (olap === 'due') expect(newJobSchema.parse(next.request).service).toBe(service);
  });

  it('gives the numbers, what comes next, and when', () => {
    expect(decisionOf('compaction', backlog())).toMatchObject({
      reason: 'The backlog is 1 log file (1 MiB).',
      next: '2 more delta commits, a log that is 10 minutes old, or logs at 10% of their base files.',
      nextAt: ago(-9 * MINUTE),
      measures: [
        { value: 1, limit: 3 },
        { value: 1, limit: 10 },
        { value: 1, limit: 10 },
      ],
    });
    expect(decide(situation(backlog())).validUntil).toBe(NOW + 9 * MINUTE);
  });

  it('leaves planning to a writer when told to', () => {
    const overrides = { compaction: { planner: 'writer' } };
    expect(decisionOf('compaction', backlog(), { overrides }).state).toBe('not-needed');
    expect(decisionOf('compaction', DUE, { overrides })).toMatchObject({
      state: 'waiting',
      heldBy: 'writer-plan',
    });
    expect(decide(situation(DUE, { overrides })).next).toBeNull();
    expect(decide(situation(pending('compaction'), { overrides })).next.request).toMatchObject({
      pendingOnly: true,
    });
  });

  it.each([
    ['cleaning', superseded(100 * HOUR, 50)],
    ['archival', longTimeline(100 * HOUR)],
  ])("holds %s at a consumer's checkpoint", (service, facts) => {
    const at = (instant) =>
      decisionOf(service, facts, { checkpoints: [{ name: 'billing', instant, expiresAt: NOW + HOUR }] });
    expect(at('20260101000000000')).toMatchObject({
      state: 'waiting',
      reason: expect.stringContaining('"billing"'),
      nextAt: ago(-HOUR),
    });
    expect(at('20260201000000000').state).toBe('due');
  });
});

describe('what holds work back', () => {
  const NIGHT = { from: '22:00', to: '06:00', timezone: 'UTC' };
  const write = pending('write', { heartbeatAt: ago(0) });

  it.each([
    [/No lock is declared/, DUE, { lock: null }, null],
    [/paused/, DUE, { paused: true }, null],
    [/cannot be read/, DUE, { observationError: 'Gone.' }, null],
    [/No window is open/, DUE, { overrides: { scheduling: { windows: [NIGHT] } } }, 10 * HOUR],
    [
      /the budget is 1 MiB/,
      DUE,
      { overrides: { scheduling: { bytesPerDay: MIB } }, bytesLastDay: MIB },
      5 * MINUTE,
    ],
    [/The last job failed: Because/, DUE, { jobs: [job('compaction', 'failed', 0)] }, MINUTE],
    [/The last 3 jobs failed/, DUE, { jobs: Array(3).fill(job('compaction', 'failed', 0)) }, 16 * MINUTE],
    [/was cancelled/, DUE, { jobs: [job('compaction', 'cancelled', 0)] }, 15 * MINUTE],
    [
      /Laketender has paused it/,
      { ...DUE, runByOthers: { compaction: { time: '1', at: ago(HOUR) } } },
      {},
      5 * HOUR,
    ],
    [
      /Something else is running it/,
      pending('compaction', { attemptBy: 'other', heartbeatAt: ago(0) }),
      {},
      2 * MINUTE,
    ],
    [
      /would make Flink's write \d+ fail/,
      { ...DUE, ...write, tableVersion: 8 },
      { writer: { engine: 'flink' } },
      null,
    ],
    [/could lose its rows/, { ...DUE, ...pending('write', { since: ago(HOUR) }), tableVersion: 6 }, {}, null],
  ])('%s', (reason, facts, rest, wait) => {
    expect(decisionOf('compaction', facts, rest)).toMatchObject({
      state: 'waiting',
      reason: expect.stringMatching(reason),
      nextAt: wait && ago(-wait),
    });
    expect(decide(situation(facts, rest)).next).toBeNull();
  });

  it.each([
    ["Spark's write in flight on version 8", { ...DUE, ...write, tableVersion: 8 }, {}],
    ['a write in flight on version 9', { ...DUE, ...write }, {}],
    [
      "a closed window, for a writer's plan",
      pending('compaction'),
      { overrides: { scheduling: { windows: [NIGHT] } } },
    ],
    [
      'a failure from before a change of settings',
      DUE,
      { jobs: [job('compaction', 'failed', 10)], changedAt: NOW },
    ],
    [
      'what others ran before we took over',
      { ...DUE, runByOthers: { compaction: { time: '1', at: ago(HOUR) } } },
      { managedSince: NOW },
    ],
    ['a dead attempt', pending('compaction', { attemptBy: 'other', heartbeatAt: ago(HOUR) }), {}],
  ])('not %s', (_what, facts, rest) => {
    expect(decisionOf('compaction', facts, rest).state).toBe('due');
  });

  it('cuts a run to what is left of the budget', () => {
    const rest = { overrides: { scheduling: { bytesPerDay: 3 * MIB } }, bytesLastDay: MIB };
    expect(decide(situation(DUE, rest)).next.request.maxBytes).toBe(2 * MIB);
  });
});

describe('the order of work', () => {
  const EVERYTHING = {
    ...DUE,
    ...crowded(99 * HOUR),
    ...superseded(99 * HOUR, 50),
    ...longTimeline(99 * HOUR),
  };

  it('names the services in need, whatever their last jobs, and none that is off', () => {
    const jobs = [job('cleaning', 'succeeded', 1)];
    expect(servicesInNeed(situation())).toEqual([]);
    expect(servicesInNeed(situation(EVERYTHING, { profile: 'observe' }))).toEqual([]);
    expect(servicesInNeed(situation(EVERYTHING, { jobs }))).toEqual([
      'compaction',
      'clustering',
      'cleaning',
      'archival',
    ]);
  });

  it('does not depend on the past jobs of a service that is not in need', () => {
    const anyJob = fc
      .tuple(
        fc.constantFrom(...SCHEDULED_SERVICES),
        fc.constantFrom('succeeded', 'failed', 'skipped', 'cancelled', 'running'),
        fc.nat(HOUR),
      )
      .map(([service, state, age]) => job(service, state, state === 'running' ? null : age));
    const parts = fc.subarray([DUE, crowded(99 * HOUR), superseded(99 * HOUR, 50), longTimeline(99 * HOUR)]);
    const verdictOn = (given) => [decide(given), findingsOf(given, decide(given).decisions)];
    fc.assert(
      fc.property(parts, fc.array(anyJob, { maxLength: 20, size: 'max' }), (facts, jobs) => {
        const all = situation(Object.assign({}, ...facts), { jobs });
        const unfinished = jobs.filter(({ endedAt }) => endedAt === null).map(({ service }) => service);
        const counting = [...servicesInNeed(all), ...unfinished];
        const some = { ...all, jobs: jobs.filter(({ service }) => counting.includes(service)) };
        expect(verdictOn(some)).toEqual(verdictOn(all));
      }),
    );
  });

  it('on one table is one job at a time, in order, though compaction is always due', () => {
    let [previous, jobs] = [[], []];
    for (let now = NOW; jobs.length < 5; now += MINUTE) {
      const { decisions, next } = decide(situation(EVERYTHING, { now, previous, jobs }));
      expect(decisions.filter(({ state }) => state === 'due')).toHaveLength(1);
      [previous, jobs] = [decisions, [job(next.request.service, 'succeeded', NOW - now - 1), ...jobs]];
    }
    expect(jobs.map(({ service }) => service).reverse()).toEqual([
      'compaction',
      'clustering',
      'cleaning',
      'archival',
      'compaction',
    ]);
  });

  it('lets Spark cluster a growing partition only if the append job is declared', () => {
    const overrides = { scheduling: { engine: 'spark' } };
    const serviceFor = (writer) =>
      decide(situation(appended([1, 1, 1, 1]), { overrides, writer })).next?.request.service;
    expect([serviceFor({}), serviceFor({ job: 'append' })]).toEqual([undefined, 'clustering']);
  });

  it('puts a rollback first, and starts nothing beside a running job', () => {
    expect(
      decide(situation({ ...EVERYTHING, ...pending('write', { heartbeatAt: ago(HOUR) }) })).next.request
        .service,
    ).toBe('rollback');
    const { next, decisions } = decide(situation(EVERYTHING, { jobs: [job('cleaning', 'running', null)] }));
    expect(next).toBeNull();
    expect(decisions.map(({ state }) => state)).toEqual([
      'not-needed',
      'waiting',
      'waiting',
      'off',
      'running',
      'waiting',
      'not-needed',
    ]);
  });

  const placeOf = (changes, rest) =>
    decide(situation(backlog({ deltaCommits: 30, ...changes }), rest)).next.place;

  it('across tables goes by priority, and by benefit over the cost that receipts show', () => {
    expect(placeOf({}, { profile: 'olap' })).toBeLessThan(placeOf({}, { profile: 'etl' }));
    expect(placeOf({ logFiles: 50 })).toBeLessThan(placeOf({}));
    expect(placeOf({ baseBytes: 1e10 })).toBeGreaterThan(placeOf({}));
    const jobs = [job('compaction', 'succeeded', HOUR, { files: 2, bytes: 101 * MIB, ms: 90_000 })];
    expect(decisionOf('compaction', DUE, { jobs }).estimate.ms).toBeCloseTo(90_000, -1);
    expect(placeOf({}, { jobs })).toBeGreaterThan(placeOf({}));
  });

  it('lets the least deserving work pass any other after two hours', () => {
    const previous = [{ service: 'compaction', dueSince: ago(2 * HOUR + 1) }];
    const poor = placeOf({ baseBytes: 1e13 }, { previous, overrides: { scheduling: { priority: 'low' } } });
    const rich = fc.record({
      logFiles: fc.integer({ min: 1, max: 1e6 }),
      logBytes: fc.maxSafeNat(),
      baseBytes: fc.maxSafeNat(),
    });
    fc.assert(
      fc.property(rich, (changes) => poor < placeOf(changes)),
      { seed: 1 },
    );
  });
});

describe('findings', () => {
  function assess(...args) {
    const { decisions } = decide(situation(...args));
    const findings = findingsOf(situation(...args), decisions);
    return [healthOf(findings, decisions), ...findings.map(({ rule }) => rule)];
  }
  const late = { previous: [{ service: 'compaction', dueSince: ago(16 * MINUTE) }] };
  const rate = (recordsPerSecond, amplification) => ({
    writes: { ...WRITES, recordsPerSecond, amplification },
  });

  it.each([
    [['healthy'], DUE, {}],
    [['observed'], DUE, { profile: 'observe', lock: null }],
    [['warning', 'no-lock'], {}, { lock: null }],
    [['warning', 'objective-missed'], DUE, late],
    [['healthy'], DUE, { ...late, paused: true }],
    [['critical', 'jobs-failing'], DUE, { jobs: Array(2).fill(job('compaction', 'failed', 0)) }],
    [['healthy'], DUE, { jobs: Array(4).fill(job('compaction', 'skipped', 0)) }],
    [['warning', 'jobs-skipped'], DUE, { jobs: Array(5).fill(job('compaction', 'skipped', 0)) }],
    [['critical', 'unreadable'], {}, { observationError: 'Gone.' }],
    [['warning', 'service-run-by-others'], { runByOthers: { cleaning: { time: '1', at: ago(HOUR) } } }, {}],
    [['healthy', 'table-type'], { type: 'COPY_ON_WRITE', ...rate(25_000, 2) }, {}],
    [['healthy'], { type: 'COPY_ON_WRITE', ...rate(15_000, 2) }, {}],
    [['healthy', 'table-type'], { ...backlog({ deltaCommits: 2, logBytes: 80 * MIB }), ...rate(10, 1) }, {}],
    [['healthy'], { ...backlog({ deltaCommits: 2 }), ...rate(10, 1) }, {}],
  ])('%j', (expected, facts, rest) => expect(assess(facts, rest)).toEqual(expected));
});

describe('a write', () => {
  const FLINK = { writer: { engine: 'flink' } };
  const overtakenBy = '20260304115959000';
  const old = { since: ago(HOUR) };

  it.each([
    ['that has lost its heartbeat', { ...old, lostHeartbeat: true }, {}, 'due'],
    ['that a later write has passed', { ...old, overtakenBy }, {}, 'due'],
    [
      'that was passed, and still makes files',
      { ...old, overtakenBy, markedAt: ago(MINUTE) },
      {},
      'not-needed',
    ],
    [
      'that was passed, and keeps its heartbeat',
      { ...old, overtakenBy, heartbeatAt: ago(0) },
      {},
      'not-needed',
    ],
    ['without the heartbeat that confirmed writers keep', old, { writer: { confirmed: true } }, 'due'],
    ['without the heartbeat that checked writers keep', old, { writerEvidence: 'check' }, 'due'],
    ['without the heartbeat that one writer keeps', old, { writerEvidence: 'heartbeat' }, 'not-needed'],
    ['like that, after a day', { since: ago(25 * HOUR) }, { writerEvidence: 'heartbeat' }, 'due'],
    ["of Flink's that has lost its heartbeat", { ...old, lostHeartbeat: true }, FLINK, 'not-needed'],
    ["of Flink's that its job has passed", { heartbeatAt: ago(2 * MINUTE), overtakenBy }, FLINK, 'due'],
    ["of Flink's that is passed and alive", { heartbeatAt: ago(MINUTE), overtakenBy }, FLINK, 'not-needed'],
  ])('%s is rolled back only if that proves it dead', (_what, signs, given, state) => {
    const rest = { writer: {}, writerEvidence: 'served-before', ...given };
    expect(decisionOf('rollback', pending('write', signs), rest).state).toBe(state);
  });

  it('is rolled back again if it reached the metadata table after its rollback', () => {
    const { request } = decide(situation({ lateCommits: [overtakenBy] })).next;
    expect(request).toMatchObject({ service: 'rollback', instant: overtakenBy });
  });
});

describe('what leaves a needed service nothing to do', () => {
  const time = '20251231000000000';
  const old = superseded(100 * HOUR, 50).superseded;
  const heldFiles = { superseded: old.map((each) => ({ ...each, heldBy: time })) };
  const write = pending('write', { time, heartbeatAt: ago(0) });
  const checkpoints = [{ name: 'billing', instant: time, expiresAt: NOW + HOUR }];
  const noCompaction = { overrides: { compaction: { enabled: false } } };
  const expiring = { overrides: { expiry: { olderThanDays: 1 } }, writer: { engine: 'flink' } };

  it.each([
    ['cleaning', 'pending-write', time, { ...heldFiles, ...write }, {}],
    ['cleaning', 'pending-plan', time, { ...heldFiles, ...pending('compaction', { time }) }, noCompaction],
    ['cleaning', 'consumer', 'billing', { superseded: old }, { checkpoints }],
    ['archival', 'pending-write', time, { ...longTimeline(100 * HOUR), ...write }, {}],
    ['archival', 'savepoint', time, { ...longTimeline(100 * HOUR), savepoints: [time] }, {}],
    [
      'compaction',
      'writer-plan',
      'no plan',
      backlog({ deltaCommits: 3 }),
      { overrides: { compaction: { planner: 'writer' } } },
    ],
    [
      'clustering',
      'writer-plan',
      'no plan',
      crowded(HOUR),
      { overrides: { clustering: { planner: 'writer' } } },
    ],
    ['expiry', 'writer-state', 'file locations', { oldestPartitionAt: ago(99 * HOUR) }, expiring],
  ])(
    'names for the %s its %s, and becomes a finding once it lasts',
    (service, heldBy, named, facts, rest) => {
      const after = (ms, more) => {
        const now = situation(facts, { ...rest, previous: [{ service, dueSince: ago(ms) }], ...more });
        const { decisions } = decide(now);
        const findings = findingsOf(now, decisions);
        return { decisions, findings, health: healthOf(findings, decisions) };
      };
      const reason = expect.stringContaining(named);
      expect(after(MINUTE).decisions).toContainEqual(
        expect.objectContaining({ service, state: 'waiting', heldBy, reason }),
      );
      expect(after(MINUTE).health).toBe('healthy');
      expect(after(16 * MINUTE)).toMatchObject({
        health: 'warning',
        findings: [{ rule: 'held-back', service, evidence: reason }],
      });
      expect(after(16 * MINUTE, { paused: true }).findings).toEqual([]);
    },
  );
});

describe('settings', () => {
  const switches = [{ profile: 'etl', window: { from: '22:00', to: '06:00', timezone: 'UTC' } }];
  const resolved = (now) =>
    resolveSettings(
      { profile: 'olap', overrides: { compaction: { logPercent: 7 } }, switches },
      settingsOf,
      now,
    );
  const sourceOf = (now, wanted) => resolved(now).sources.find(({ key }) => key === wanted);

  it('come from the override, the profile in force or the default, and say which', () => {
    expect(settingsSchema.parse(resolved(NOW).settings)).toEqual(resolved(NOW).settings);
    expect(sourceOf(NOW, 'compaction.logPercent')).toMatchObject({ value: 7, source: 'override' });
    expect(sourceOf(NOW, 'archival.keepMin')).toMatchObject({ value: 20, source: 'default' });
    expect(sourceOf(NOW, 'compaction.deltaCommits')).toMatchObject({ value: 3, profile: 'olap' });
    expect(sourceOf(resolved(NOW).until, 'compaction.deltaCommits')).toMatchObject({
      value: 20,
      profile: 'etl',
    });
    expect(resolved(NOW).until).toBe(NOW + 10 * HOUR);
  });

  it('keep the longest retention of the profiles that a table switches between', () => {
    expect(sourceOf(NOW, 'cleaning.keepHours')).toMatchObject({ value: 72, profile: 'etl' });
  });

  it('are refused where the levels contradict each other', () => {
    expect(contradictionIn({ archival: { keepMax: 50 } }, { archival: { keepMin: 40 } })).toBeUndefined();
    expect(contradictionIn({}, { archival: { keepMin: 40 } })).toMatch(/keepMax \(30\) must be above/);
  });
});

describe('a window', () => {
  it('belongs to the day on which it begins', () => {
    const window = { from: '22:00', to: '06:00', days: ['fri'], timezone: 'Asia/Tokyo' };
    const open = ['06T03:00', '06T22:00', '07T05:59', '07T06:00', '07T23:00'].map((time) =>
      isOpen(window, Date.parse(`2026-03-${time}+09:00`)),
    );
    expect(open).toEqual([false, true, true, false, false]);
  });

  it('changes when a search minute by minute says, across summer time too', () => {
    const time = fc
      .integer({ min: 0, max: 1439 })
      .map((minute) => new Date(minute * MINUTE).toISOString().slice(11, 16));
    const windows = fc.record({
      from: time,
      to: time,
      timezone: fc.constantFrom('Europe/Berlin', 'Asia/Kathmandu'),
    });
    const start = fc.constantFrom('2026-03-28T20:00Z', '2026-10-24T20:00Z').map(Date.parse);
    const agrees = (window, now) => {
      fc.pre(window.from !== window.to);
      let at = now;
      while (isOpen(window, at) === isOpen(window, now)) at += MINUTE;
      expect(nextChange([window], now)).toBe(at);
    };
    fc.assert(fc.property(windows, start, agrees), { seed: 2, numRuns: 40 });
  });
});

describe('beside a stream on table version 6', () => {
  const stream = { writer: { engine: 'spark-streaming' } };
  const facts = (deltaCommits, lastWriteAgo, more = {}) => ({
    ...backlog({ deltaCommits }),
    tableVersion: 6,
    writes: { ...WRITES, lastAt: ago(lastWriteAgo) },
    ...more,
  });

  it('the writer plans while it runs, and we plan once it has stopped', () => {
    expect(decisionOf('compaction', facts(4, 1000), stream)).toMatchObject({
      state: 'waiting',
      next: expect.stringContaining('A plan of the writer'),
    });
    expect(decisionOf('compaction', facts(4, HOUR), stream)).toMatchObject({ state: 'due' });
  });

  it('we take what gaps there are if it makes no plans, and report it if there are none', () => {
    expect(decisionOf('compaction', facts(9, 1000), stream)).toMatchObject({ state: 'due' });
    const stuck = situation(facts(9, 1000, pending('write', { heartbeatAt: ago(0) })), stream);
    expect(findingsOf(stuck, decide(stuck).decisions).map(({ rule }) => rule)).toContain(
      'writer-makes-no-plans',
    );
  });
});

describe('expiry', () => {
  const expiring = (expiry = {}, rest = {}) => ({
    overrides: { expiry: { olderThanDays: 2, ...expiry } },
    ...rest,
  });
  const nextOf = (facts, given) => decide(situation(facts, given)).next?.request;

  it('comes before the clustering of what it drops', () => {
    const facts = { ...crowded(144 * HOUR), oldestPartitionAt: ago(144 * HOUR) };
    expect(nextOf(facts, {})).toMatchObject({ service: 'clustering' });
    expect(nextOf(facts, expiring())).toEqual({ service: 'expiry', olderThanDays: 2 });
  });

  it("goes by a partition's date if it is told to", () => {
    const by = 'partition-date';
    expect(nextOf({ oldestPartitionDate: ago(49 * HOUR) }, expiring({ by }))).toMatchObject({
      service: 'expiry',
      by,
    });
    expect(
      nextOf({ oldestPartitionDate: ago(HOUR), oldestPartitionAt: ago(99 * HOUR) }, expiring({ by })),
    ).toBeUndefined();
  });

  it('reads the ages from the files every 6 hours, where the timeline does not give them', () => {
    const after = (hours) => expiring({}, { jobs: [job('expiry', 'skipped', hours * HOUR)] });
    expect(nextOf({ mayHaveOlderPartition: true }, after(5))).toBeUndefined();
    expect(nextOf({ mayHaveOlderPartition: true }, after(7))).toMatchObject({ service: 'expiry' });
  });
});

it('opens a finding at the first job that can never run', () => {
  const rulesAfter = (code) => {
    const given = situation(DUE, { jobs: [{ ...job('compaction', 'failed', 1000), code }] });
    return findingsOf(given, decide(given).decisions).map(({ rule }) => rule);
  };
  expect(rulesAfter('unsupported')).toContain('jobs-failing');
  expect(rulesAfter('storage')).not.toContain('jobs-failing');
});
