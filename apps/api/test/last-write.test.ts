import { expect, it } from 'vitest';
import { lastWriteOf } from '../src/checks/last-write.ts';

const summary = (time, kind, endedMs) => ({ instant: { time }, kind, endedMs });
const INSTANTS = [
  summary('1', 'write', 10),
  summary('2', 'write', 50),
  summary('3', 'write', 30),
  summary('4', 'write', 40),
  summary('5', 'clean', 60),
  summary('6', 'write', null),
];

it.each([
  ['now', undefined, '2'],
  ['at a point that later commits have passed', { time: '1', by: 'request' }, '1'],
  ['at a point where an earlier write was pending', { time: '3', by: 'request', except: ['2'] }, '3'],
])('labels a check that reads the table %s with the last write that it sees', (_name, point, time) => {
  expect(lastWriteOf(INSTANTS, point).instant.time).toBe(time);
});
