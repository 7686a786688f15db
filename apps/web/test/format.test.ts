import { expect, it } from 'vitest';
import { formatCount } from '../src/format.ts';

it.each([
  [0, 0],
  [0.0234, 0.023],
  [18.907, 18.9],
  [1234567, 1234567],
])('shows the count or rate %s as %s', (count, shown) => {
  expect(formatCount(count)).toBe(shown.toLocaleString());
});
