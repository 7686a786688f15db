import { expect, it } from 'vitest';
import { roomBeside } from '../src/observer/lanes.ts';

it.each([
  ['an idle process fills its lanes', 4, 10, 0.1, 60, false],
  ['looks that wait for storage free their lanes', 500, 2000, 0.1, 64, false],
  ['a look that was asked for waits for no lane', 64, 10, 0.1, 64, true],
  ['a saturated process has fewer lanes', 4, 10, 1, 28, false],
  ['looks that wait for the CPU keep their lanes', 32, 2000, 1, 64, true],
  ['a saturated process bounds even the looks that were asked for', 250, 2000, 1, 6, true],
  ['beyond that bound it begins none', 500, 2000, 1, 0, true],
])('%s', (_what, underWay, ageMs, utilization, most, onlyAsked) => {
  expect(roomBeside(Array<number>(underWay).fill(ageMs), utilization)).toEqual({ most, onlyAsked });
});
