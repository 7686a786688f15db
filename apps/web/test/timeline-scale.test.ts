import { expect, it } from 'vitest';
import { scaleOf } from '../src/timeline/scale.ts';

const DAY = 86_400_000;
const BURSTS = [0, 2000, 4000, 6000, DAY, DAY + 2000, DAY + 4000];

it('shortens only the idle gap between two bursts', () => {
  const scale = scaleOf(BURSTS, true);
  expect(scale.cuts).toEqual([{ from: 6000, to: 8000, ms: DAY - 6000 }]);
  expect(BURSTS.map(scale.placeOf)).toEqual([0, 2000, 4000, 6000, 8000, 10_000, 12_000]);
});

it('keeps every gap when asked to', () => {
  expect(scaleOf(BURSTS, false)).toMatchObject({ length: DAY + 4000, cuts: [] });
});

it.each([-500, 3000, DAY / 2, DAY + 9000])('finds the time %d again from its place', (ms) => {
  const scale = scaleOf(BURSTS, true);
  expect(scale.timeAt(scale.placeOf(ms))).toBeCloseTo(ms);
});

it('places the times around a single moment', () => {
  expect([DAY - 5, DAY, DAY + 5].map(scaleOf([DAY, DAY], true).placeOf)).toEqual([-5, 0, 5]);
});
