import type { DuckDBScalarFunction } from '@duckdb/node-api';
import { duckdb } from './api.ts';

/**
 * The SQL function `java_text(value, isFloat)`. It runs in JavaScript, which is slow, but only on the old
 * files of a widened column.
 */
export function javaTextFunction(): DuckDBScalarFunction {
  return duckdb.DuckDBScalarFunction.create({
    name: 'java_text',
    parameterTypes: [duckdb.DOUBLE, duckdb.BOOLEAN],
    returnType: duckdb.VARCHAR,
    mainFunction(_, input, output) {
      const values = input.getColumnVector(0);
      const areFloats = input.getColumnVector(1);
      for (let row = 0; row < input.rowCount; row++) {
        const value = values.getItem(row) as number | null;
        output.setItem(row, value === null ? null : javaText(value, areFloats.getItem(row) === true));
      }
      output.flush();
    },
  });
}

/**
 * A float or double as Java up to 18 prints it, which is not always its shortest form. Hudi widens such a
 * column to a string, and a float to a double, by way of this text.
 */
export function javaText(value: number, isFloat: boolean): string {
  if (!Number.isFinite(value)) return String(value);
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  if (value === 0) return `${sign}0.0`;
  const { digits, exponent } = decimalOf(binaryOf(Math.abs(value), isFloat));
  const significant = digits.replace(/0+$/, '');
  if (exponent < -3 || exponent >= 7)
    return `${sign}${significant[0]}.${significant.slice(1) || '0'}E${exponent}`;
  if (exponent < 0) return `${sign}0.${'0'.repeat(-exponent - 1)}${significant}`;
  const padded = significant.padEnd(exponent + 2, '0');
  return `${sign}${padded.slice(0, exponent + 1)}.${padded.slice(exponent + 1)}`;
}

/** The number `odd` × 2^`shift`. Its leading bit is worth 2^`top`, and its type keeps `precision` bits. */
interface Binary {
  odd: bigint;
  shift: number;
  top: number;
  precision: number;
}

/** `exponent` is the power of ten of the first digit. */
interface Decimal {
  digits: string;
  exponent: number;
}

function binaryOf(value: number, isFloat: boolean): Binary {
  const bits = new BigUint64Array(Float64Array.of(value).buffer)[0]!;
  const biased = Number(bits >> 52n);
  let odd = (bits & (2n ** 52n - 1n)) | (biased > 0 ? 2n ** 52n : 0n);
  let shift = Math.max(biased, 1) - 1075;
  for (; odd % 2n === 0n; shift++) odd /= 2n;
  const top = shift + bitLength(odd) - 1;
  return { odd, shift, top, precision: isFloat ? Math.min(24, top + 150) : Math.min(53, top + 1075) };
}

function decimalOf(binary: Binary): Decimal {
  const { odd, shift, top, precision } = binary;
  if (shift < 0 || top > 62) return shortDecimalOf(binary);
  // A whole number that fits a long keeps its digits, except those that lie wholly below its precision.
  const unit = 10n ** BigInt(String(2n ** BigInt(Math.max(0, top - precision - 1))).length - 1);
  const digits = String((((odd << BigInt(shift)) + unit / 2n) / unit) * unit);
  return { digits, exponent: digits.length - 1 };
}

/** Generates digits until what is left is within half a step of the type, then rounds. */
function shortDecimalOf({ odd, shift, top, precision }: Binary): Decimal {
  let exponent = Math.floor(
    (Number(odd) / 2 ** (top - shift) - 1.5) * 0.289529654 + 0.176091259 + top * 0.301029995663981,
  );
  const marginShift = top - precision - Number(odd === 1n);
  const lowest = Math.min(shift, marginShift, exponent);
  const fives = (power: number): bigint => 5n ** BigInt(Math.max(0, power));
  let rest = (odd * fives(-exponent)) << BigInt(shift - lowest);
  let margin = fives(-exponent) << BigInt(marginShift - lowest);
  const step = fives(exponent) << BigInt(exponent - lowest);
  // Java works in ints or longs where they seem to suffice, and their overflow shows in its digits.
  const needed = Math.max(
    bitLength(odd) + shift - lowest + (exponent < 0 ? bitLength(fives(-exponent)) : 0),
    exponent - lowest + 1 + bitLength(fives(Math.max(0, exponent) + 1)),
  );
  const wrap = (value: bigint): bigint => (needed < 64 ? BigInt.asIntN(needed < 32 ? 32 : 64, value) : value);

  let number = 0n;
  let count = 0;
  let low = false;
  let high = false;
  for (let first = true; first || !(low || high); first = false) {
    const digit = rest / step;
    rest = 10n * (rest % step);
    margin = wrap(margin * 10n);
    const overflowed = margin <= 0n;
    low = overflowed || rest < margin;
    high = overflowed || (needed < 64 ? wrap(rest + margin) > 10n * step : rest + margin >= 10n * step);
    if (first && digit === 0n && !high) exponent--;
    else [number, count] = [number * 10n + digit, count + 1];
    // Scientific notation gets at least two digits.
    if (first && (exponent < -3 || exponent >= 8)) low = high = false;
  }
  const beyondHalf = wrap(wrap(rest * 2n) - 10n * step);
  if (high && (!low || beyondHalf > 0n || (beyondHalf === 0n && number % 2n === 1n))) number++;
  return { digits: String(number), exponent: exponent + String(number).length - count };
}

function bitLength(value: bigint): number {
  return value.toString(2).length;
}
