import { expect, it } from 'vitest';
import { footerBoundsOf } from '../src/pages/value-range.ts';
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
