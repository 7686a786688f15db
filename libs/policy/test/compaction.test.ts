import type { Instant } from '@laketender/contracts';
import { expect, it } from 'vitest';
import { decideCompaction, summarize } from '../src/index.ts';

type Subject = Parameters<typeof decideCompaction>[0];

const WRITE: Instant = { time: '20260101000000001', action: 'deltacommit', state: 'completed' };
const PLAN: Instant = { time: '20260101000000002', action: 'compaction', state: 'requested' };

function observed(timeline: Instant[], logFiles: string[]) {
  const slice = { baseInstant: WRITE.time, baseFile: 'base', baseBytes: 100, logFiles, logBytes: 7 };
  const fileSlices = ['a', 'b'].map((fileId) => ({ ...slice, partition: 'p', fileId }));
  return summarize({ type: 'MERGE_ON_READ', tableVersion: 9, timelineZone: 'UTC', timeline, fileSlices });
}

const due: Subject = {
  profile: 'olap',
  lock: { provider: 'filesystem' },
  paused: false,
  observation: observed([WRITE, PLAN], ['log']),
  observationError: null,
};

it('totals the slices, and does not take a pending plan for the last instant', () => {
  expect(due.observation).toMatchObject({
    lastInstant: WRITE.time,
    pendingCompactions: [PLAN.time],
    partitions: 1,
    fileGroups: 2,
    baseBytes: 200,
    logFiles: 2,
    logBytes: 14,
  });
});

it.each<[string, Partial<Subject>, string, string]>([
  ['olap runs a pending plan', {}, 'run-pending-plans', PLAN.time],
  ['etl runs a pending plan', { profile: 'etl' }, 'run-pending-plans', 'etl'],
  ['observe leaves a pending plan', { profile: 'observe' }, 'wait-for-request', 'nothing unasked'],
  ['nothing runs without a lock', { lock: null }, 'blocked', 'No lock is declared'],
  ['nothing runs on a paused table', { paused: true }, 'blocked', 'paused'],
  ['nothing runs on a stale observation', { observationError: 'gone' }, 'blocked', 'cannot be read'],
  [
    'logs alone wait for a request',
    { observation: observed([WRITE], ['log']) },
    'wait-for-request',
    '2 log files',
  ],
  [
    'a table without logs needs nothing',
    { observation: observed([WRITE], []) },
    'not-needed',
    'no log files',
  ],
  [
    'copy-on-write needs nothing',
    { observation: { ...due.observation, type: 'COPY_ON_WRITE' } },
    'not-needed',
    'copy-on-write',
  ],
])('%s', (_name, change, action, reason) => {
  expect(decideCompaction({ ...due, ...change })).toEqual({
    action,
    reason: expect.stringContaining(reason),
  });
});
