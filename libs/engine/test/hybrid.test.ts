import fc from 'fast-check';
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { expect, it } from 'vitest';
import { decodeHybrid, encodeHybrid } from '../src/parquet/hybrid.ts';

const sequences = fc.integer({ min: 1, max: 24 }).chain((width) =>
  fc.tuple(
    fc.constant(width),
    fc
      .array(fc.tuple(fc.nat(2 ** width - 1), fc.constantFrom(1, 1, 1, 1, 7, 15, 16, 17, 600)), {
        maxLength: 700,
        size: 'max',
      })
      .map((runs) => Int32Array.from(runs.flatMap(([value, count]) => Array(count).fill(value)))),
  ),
);

it('writes runs that it, and another reader, read back', () => {
  fc.assert(
    fc.property(sequences, ([width, values]) => {
      const runs = encodeHybrid(values, width, 0);
      const [ours, theirs] = [new Int32Array(values.length), new Int32Array(values.length)];
      decodeHybrid(runs, width, ours);
      const view = new DataView(runs.buffer, runs.byteOffset, runs.length);
      readRleBitPackedHybrid({ view, offset: 0 }, width, theirs, runs.length);
      return [ours, theirs].every((read) => read.every((value, i) => value === values[i]));
    }),
    { seed: 1, numRuns: 40 },
  );
});

it.each([
  ['end too soon', [0x06, 0x01]],
  ['have a packed run that is cut short', [0x03, 0xff]],
])('refuses runs that %s', (_, bytes) => {
  expect(() => decodeHybrid(Uint8Array.from(bytes), 4, new Uint8Array(8))).toThrow(/too few|cut short/);
});
