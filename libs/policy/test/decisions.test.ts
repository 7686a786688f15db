import type { Observation } from '@laketender/contracts';
import { expect, it } from 'vitest';
import { decide, whyNoJobs } from '../src/index.ts';

type Subject = Parameters<typeof decide>[1];

const PLAN = '20260101000000002';

/** Only what these decisions read. */
function observed(facts: Partial<Observation>): Observation {
  const idle = {
    type: 'MERGE_ON_READ',
    logFiles: 0,
    pendingCompactions: [],
    pendingClusterings: [],
    pendingCleans: [],
  };
  return { ...idle, ...facts } as Observation;
}

const due: Subject = {
  profile: 'olap',
  lock: { provider: 'filesystem' },
  paused: false,
  observation: observed({ pendingCompactions: [PLAN], logFiles: 2 }),
  observationError: null,
};

it.each<[string, Partial<Subject>, string, string]>([
  ['olap runs a pending plan', {}, 'run-pending-plans', PLAN],
  ['etl runs a pending plan', { profile: 'etl' }, 'run-pending-plans', 'etl'],
  ['observe leaves a pending plan', { profile: 'observe' }, 'wait-for-request', 'nothing unasked'],
  ['nothing runs without a lock', { lock: null }, 'blocked', 'No lock is declared'],
  ['nothing runs on a paused table', { paused: true }, 'blocked', 'paused'],
  ['nothing runs on a stale observation', { observationError: 'gone' }, 'blocked', 'cannot be read'],
  [
    'logs alone wait for a request',
    { observation: observed({ logFiles: 2 }) },
    'wait-for-request',
    '2 log files',
  ],
  ['a table without logs needs nothing', { observation: observed({}) }, 'not-needed', 'no log files'],
  [
    'copy-on-write needs nothing',
    { observation: observed({ type: 'COPY_ON_WRITE' }) },
    'not-needed',
    'copy-on-write',
  ],
])('%s', (_name, change, action, reason) => {
  expect(decide('compaction', { ...due, ...change })).toEqual({
    action,
    reason: expect.stringContaining(reason),
  });
});

it.each([
  ['clustering', observed({ pendingClusterings: [PLAN] })],
  ['cleaning', observed({ pendingCleans: [PLAN] })],
] as const)('runs a pending %s plan as it does a compaction, and makes none', (service, observation) => {
  const table = { ...due, observation };
  expect(decide(service, table)).toEqual({
    action: 'run-pending-plans',
    reason: expect.stringContaining(PLAN),
  });
  expect(decide(service, { ...table, profile: 'observe' }).action).toBe('wait-for-request');
  expect(decide(service, { ...table, lock: null }).action).toBe('blocked');
  expect(decide(service, due).action).toBe('wait-for-request');
  expect(decide('compaction', table).action).toBe('not-needed');
});

it('lets only a trial run without a lock, and nothing on a paused table', () => {
  expect(whyNoJobs({ lock: null, paused: false }, 'trial')).toBeUndefined();
  expect(whyNoJobs({ lock: null, paused: false }, 'savepoint')).toContain('No lock');
  expect(whyNoJobs({ lock: null, paused: true }, 'trial')).toContain('paused');
});
