import { expect, it } from 'vitest';
import { javaText } from '../src/duckdb/java-text.ts';

// As OpenJDK 17 prints them.
it.each([
  [0.1, true, '0.1'],
  [1.1e10, true, '1.10000005E10'],
  [1e7, true, '1.0E7'],
  [1.4e-45, true, '1.4E-45'],
  [12, false, '12.0'],
  [-0, false, '-0.0'],
  [0.001, false, '0.001'],
  [0.0001, false, '1.0E-4'],
  [2e23, false, '1.9999999999999998E23'],
  [5e-324, false, '4.9E-324'],
  [-Infinity, false, '-Infinity'],
])('prints %d (float: %s) as %s', (value, isFloat, text) => {
  expect(javaText(isFloat ? Math.fround(value) : value, isFloat)).toBe(text);
});
