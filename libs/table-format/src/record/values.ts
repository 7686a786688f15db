import type { DataType, Primitive } from '../avro/table-schema.ts';
import { quoted, RecordError } from './change.ts';
import { jsonText, numeralOf } from './json.ts';
import { survivesDouble } from './wanted-types.ts';

// Converts input values to what Avro stores. Nothing is rounded, except a value for a float column and the
// far decimal places of a double.

type Of<Kind> = Extract<Primitive, { kind: Kind }>;

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;
const NOT_FINITE = /^(NaN|[+-]?Infinity)$/;
const DATE = /^(\d{4})-(\d\d)-(\d\d)(?:[T ](.+))?$/;
const TIME = /^(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?$/;
const ZONE = /\s?(?:Z|UTC|([+-])(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const BOOLEANS = new Map(
  Object.entries({ true: true, t: true, yes: true, 1: true, false: false, f: false, no: false, 0: false }),
);
const DAY_MS = 86_400_000;
/**
 * As in PostgreSQL and DuckDB, an infinite date or time is stored as the greatest number, or as its negative.
 */
const INFINITIES = new Map<unknown, number>([
  ['infinity', 1],
  ['-infinity', -1],
]);

export function wholeOf(value: unknown, bits: 32 | 64): number | bigint {
  const isSmall = typeof value === 'number' && Number.isSafeInteger(value);
  if (isSmall && (bits === 64 || (value | 0) === value)) return value;
  if (typeof value === 'string' && /^[+-]?0\d/.test(value))
    refuseValue(value, 'would lose its leading zeros');
  const whole = scaled(value, 0) ?? refuseValue(value, 'is not a whole number');
  return BigInt.asIntN(bits, whole) === whole ? whole : refuseValue(value, `does not fit ${bits} bits`);
}

/**
 * Converts a value to a double. Refuses a number, such as an integer, an amount or a time, that would lose
 * digits before its tenth decimal place.
 */
export function doubleOf(value: unknown): number {
  const number = nearestDoubleOf(value);
  if (typeof value === 'number' || Math.abs(number) < 1e6) return number;
  const text = digitsOf(value);
  return /[a-z]/i.test(text) || survivesDouble(text)
    ? number
    : refuseValue(value, 'would be rounded in a double. It needs a column of decimals');
}

function nearestDoubleOf(value: unknown): number {
  if (typeof value === 'number') return value;
  const text = digitsOf(value);
  const number = Number(text);
  return NOT_FINITE.test(text) || (NUMBER.test(text) && Number.isFinite(number))
    ? number
    : refuseValue(value, 'is not a number');
}

export function floatOf(value: unknown): number {
  const number = nearestDoubleOf(value);
  return Number.isFinite(Math.fround(number)) || !Number.isFinite(number)
    ? number
    : refuseValue(value, 'is too large for a float');
}

export function unscaledOf(value: unknown, { precision, scale }: Of<'decimal'>): bigint {
  const unscaled = scaled(value, scale);
  return unscaled !== null && String(unscaled < 0n ? -unscaled : unscaled).length <= precision
    ? unscaled
    : refuseValue(value, `does not fit decimal(${precision},${scale})`);
}

export function booleanOf(value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  return BOOLEANS.get(digitsOf(value).toLowerCase()) ?? refuseValue(value, 'is neither true nor false');
}

/** Converts a value to a string. A list or an object becomes its JSON text. */
export function stringOf(value: unknown): string {
  if (typeof value === 'string')
    return /\p{Cs}/u.test(value) ? refuseValue(value, 'holds half of a surrogate pair') : value;
  return Buffer.isBuffer(value) ? value.toString('base64') : (numeralOf(value) ?? jsonText(value));
}

export function bytesOf(value: unknown): Buffer {
  if (Buffer.isBuffer(value)) return value;
  return typeof value === 'string' && value.length % 4 === 0 && BASE64.test(value)
    ? Buffer.from(value, 'base64')
    : refuseValue(value, 'is not base64');
}

export function daysOf(value: unknown): number {
  if (INFINITIES.has(value)) return INFINITIES.get(value)! * (2 ** 31 - 1);
  const { days, rest } = dateIn(value);
  return /^(00:00(:00(\.0+)?)?Z?)?$/.test(rest) ? days : refuseValue(value, 'is not a date without a time');
}

/** A time without a zone is in UTC. */
export function timestampOf(value: unknown, { unit }: Of<'timestamp'>): number | bigint {
  if (unit === 'micros' && INFINITIES.has(value)) return BigInt(INFINITIES.get(value)!) * (2n ** 63n - 1n);
  const { days, rest } = dateIn(value);
  const [zone = '', sign, hours = 0, minutes = 0, seconds = 0] = ZONE.exec(rest) ?? [];
  const offset = (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  const time = timeIn(rest.slice(0, rest.length - zone.length) || '00:00', unit, value);
  const start = days * 86_400 - offset;
  const perSecond = unit === 'micros' ? 1e6 : 1e3;
  const count = start * perSecond + time;
  return Math.abs(count) < 2 ** 52 ? count : BigInt(start) * BigInt(perSecond) + BigInt(time);
}

export function timeOf(value: unknown, { unit }: Of<'time'>): number {
  return timeIn(digitsOf(value), unit, value);
}

/**
 * Returns the canonical text of a value, which SQL can cast back to its type. For the types that a key can
 * have, the text is the same as Java's.
 */
export function textOf(value: unknown, type: DataType): string {
  if ((type.kind === 'date' || type.kind === 'timestamp') && INFINITIES.has(value))
    refuseValue(value, 'cannot key, partition or order a row');
  switch (type.kind) {
    case 'boolean':
      return String(booleanOf(value));
    case 'int':
    case 'long':
      return String(wholeOf(value, type.kind === 'int' ? 32 : 64));
    case 'float':
    case 'double':
      return String(doubleOf(value));
    case 'decimal':
      return decimalText(unscaledOf(value, type), type.scale);
    case 'date':
      return dateText(daysOf(value));
    case 'timestamp':
      return timestampText(BigInt(timestampOf(value, type)) * (type.unit === 'millis' ? 1000n : 1n));
    default:
      return stringOf(value);
  }
}

export function decimalText(unscaled: bigint, scale: number): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

export function dateText(days: number): string {
  return isoOf(days * DAY_MS).slice(0, -14);
}

export function timestampText(micros: bigint): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  return `${isoOf(Number((micros - fraction) / 1000n)).slice(0, -4)}${String(fraction).padStart(6, '0')}Z`;
}

export function refuseValue(value: unknown, why: string): never {
  throw new RecordError(`${quoted(typeof value === 'string' ? value : stringOf(value))} ${why}`);
}

function isoOf(ms: number): string {
  const date = new Date(ms);
  return Number.isNaN(date.getTime()) ? refuseValue(ms, 'ms from 1970 is no time') : date.toISOString();
}

function digitsOf(value: unknown): string {
  return typeof value === 'string' ? value : (numeralOf(value) ?? '');
}

/** The number times 10^scale, or null if that is not whole. */
function scaled(value: unknown, scale: number): bigint | null {
  const [, sign, whole, fraction = '', exponent = 0] = NUMBER.exec(digitsOf(value)) ?? [];
  if (whole === undefined) refuseValue(value, 'is not a number');
  const digits = whole + fraction;
  const shift = Number(exponent) + scale - fraction.length;
  if (shift < 0 && /[1-9]/.test(digits.slice(shift))) return null;
  return BigInt(`${sign}0${shift < 0 ? digits.slice(0, shift) : digits + '0'.repeat(shift)}`);
}

function dateIn(value: unknown): { days: number; rest: string } {
  if (numeralOf(value) !== undefined)
    refuseValue(value, 'is a number, which does not say its unit. Give ISO 8601');
  const [, year, month, day, rest = ''] = DATE.exec(digitsOf(value)) ?? [];
  if (rest.endsWith('BC')) refuseValue(value, 'is before the year 1');
  const date = new Date(0);
  const ms = date.setUTCFullYear(Number(year), Number(month) - 1, Number(day));
  if (date.getUTCMonth() !== Number(month) - 1) refuseValue(value, 'is not a date such as 2024-01-31');
  return { days: ms / DAY_MS, rest };
}

function timeIn(text: string, unit: 'millis' | 'micros', value: unknown): number {
  const [, hours, minutes, seconds = 0, fraction = ''] = TIME.exec(text) ?? [];
  if (!(Number(hours) < 24 && Number(minutes) < 60 && Number(seconds) < 60))
    refuseValue(value, 'has no time such as 23:59:59');
  const digits = unit === 'micros' ? 6 : 3;
  if (/[1-9]/.test(fraction.slice(digits))) refuseValue(value, `is finer than ${unit.slice(0, -1)}seconds`);
  const whole = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  return whole * 10 ** digits + Number(fraction.slice(0, digits).padEnd(digits, '0'));
}
