import fc from 'fast-check';
import { expect, it } from 'vitest';
import { footerBoundsOf, joinRanges } from '../src/pages/value-range.ts';
import { parquetSchemaOf } from '../src/parquet/parquet-schema.ts';

function footerOf(kind, min, max) {
  const [leaf] = parquetSchemaOf([{ name: 'c', type: { kind }, nullable: false }]).leaves;
  return footerBoundsOf(leaf, { nullCount: 0, bounds: { min, max } });
}

it.each(['a', 'é', '€', '🚲', '\uD7FF', '\u{10FFFF}', '\x7F'])(
  'keeps the footer bounds of long text of %j valid',
  (character) => {
    const value = Buffer.from(`x${character.repeat(300)}`);
    const { min, max, minIsExact, maxIsExact } = footerOf('string', value, value);

    expect([Buffer.compare(min, value), minIsExact]).toEqual([-1, false]);
    expect(Buffer.compare(max, value)).toBe(maxIsExact ? 0 : 1);
    for (const bound of [min, max]) expect(Buffer.from(bound.toString())).toEqual(bound);
  },
);

it('gives the footer no bounds for a column with a NaN', () => {
  const bytesOf = (value) => Buffer.from(Float64Array.of(value).buffer);
  expect(footerOf('double', bytesOf(1), bytesOf(NaN))).toBeUndefined();
  expect(footerOf('double', bytesOf(1), bytesOf(Infinity))).toMatchObject({ max: bytesOf(Infinity) });
});

const texts = fc
  .array(fc.constantFrom('a', 'b', 'aaaa', 'abcdefgh', '\0', 'é'), { maxLength: 6 })
  .map((parts) => Buffer.from(parts.join('')));
const decimals = fc
  .oneof(fc.integer({ min: -300, max: 300 }), fc.integer({ min: -(2 ** 47), max: 2 ** 47 - 1 }))
  .map((value) => {
    const bytes = Buffer.alloc(6);
    bytes.writeIntBE(value, 0, 6);
    return bytes;
  });

it.each([
  [{ kind: 'string' }, texts, Buffer.compare],
  [
    { kind: 'decimal', precision: 14, scale: 0, size: 6 },
    decimals,
    (a, b) => a.readIntBE(0, 6) - b.readIntBE(0, 6),
  ],
])('finds the least and the greatest of %j', (type, values, compare) => {
  const [leaf] = parquetSchemaOf([{ name: 'c', type, nullable: false }]).leaves;
  fc.assert(
    fc.property(fc.array(values, { minLength: 2, maxLength: 30 }), (all) => {
      const { bounds } = joinRanges(
        leaf,
        all.map((value) => ({ nullCount: 0, bounds: { min: value, max: value } })),
      );
      const sorted = all.toSorted(compare);
      return sorted[0].equals(bounds.min) && sorted.at(-1).equals(bounds.max);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
