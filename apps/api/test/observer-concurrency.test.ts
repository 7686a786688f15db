import { expect, it } from 'vitest';
import { freeSlotsBeside } from '../src/observer/concurrency.ts';

const looks = (length: number, ageMs: number, wasAsked: boolean) =>
  Array.from({ length }, () => ({ ageMs, wasAsked }));

it.each([
  ['an idle process fills its lanes', 4, 10, 0.1, 60, false],
  ['looks that wait for storage free their lanes', 500, 2000, 0.1, 64, false],
  ['an observation that was asked for waits for no slot', 64, 10, 0.1, 64, true],
  ['a saturated process has fewer lanes', 4, 10, 1, 28, false],
  ['looks that wait for the CPU keep their lanes', 32, 2000, 1, 64, true],
  ['a saturated process bounds even the looks that were asked for', 90, 2000, 1, 6, true],
  ['beyond that bound it begins none', 500, 2000, 1, 0, true],
])('%s', (_what, underWay, ageMs, utilization, most, onlyAsked) => {
  expect(freeSlotsBeside(looks(underWay, ageMs, false), utilization)).toEqual({ most, onlyAsked });
});

it('lets no stream of hints crowd out the regular looks of a saturated process', () => {
  expect(freeSlotsBeside([...looks(50, 2000, true), ...looks(2, 10, false)], 1)).toEqual({
    most: 30,
    onlyAsked: false,
  });
  expect(freeSlotsBeside(looks(90, 2000, true), 1)).toEqual({ most: 6, onlyAsked: false });
});
