import { expect, it } from 'vitest';
import { freeSlotsBeside } from '../src/concurrency.ts';

const observations = (length: number, ageMs: number, wasRequested: boolean) =>
  Array.from({ length }, () => ({ ageMs, wasRequested }));

it.each([
  ['an idle process fills its slots', 4, 10, 0.1, 60, false],
  ['observations that wait for storage free their slots', 500, 2000, 0.1, 64, false],
  ['an observation that was requested waits for no slot', 64, 10, 0.1, 64, true],
  ['a saturated process has fewer slots', 4, 10, 1, 28, false],
  ['observations that wait for the CPU keep their slots', 32, 2000, 1, 64, true],
  ['a saturated process bounds even the observations that were requested', 90, 2000, 1, 6, true],
  ['beyond that bound it begins none', 500, 2000, 1, 0, true],
])('%s', (_what, underWay, ageMs, utilization, limit, onlyRequested) => {
  expect(freeSlotsBeside(observations(underWay, ageMs, false), utilization)).toEqual({
    limit,
    onlyRequested,
  });
});

it('lets no stream of hints crowd out the regular observations of a saturated process', () => {
  expect(freeSlotsBeside([...observations(50, 2000, true), ...observations(2, 10, false)], 1)).toEqual({
    limit: 30,
    onlyRequested: false,
  });
  expect(freeSlotsBeside(observations(90, 2000, true), 1)).toEqual({ limit: 6, onlyRequested: false });
});
