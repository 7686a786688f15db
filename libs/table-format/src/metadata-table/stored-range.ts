import type { Primitive } from '../avro/table-schema.ts';
import type { Bound, ColumnRange } from './new-base-file.ts';
import { MODEL_NAMESPACE, type MetadataRecord, type StoredRange, type Wrapped } from './record.ts';

export type StatsVersion = 'V1' | 'V2';

/** Version 1 keeps every decimal at this precision and scale. */
const V1_PRECISION = 30n;
const V1_SCALE = 15;
const DECIMAL_ORDINAL = 10;
const LONG_ORDINAL = 4;
const MILLIS_ORDINAL = 15;
const MICROS_ORDINAL = 16;
const LOCAL_MILLIS_ORDINAL = 18;
const LOCAL_MICROS_ORDINAL = 19;
/** The start of the year 1. */
const MIN_MILLIS = -62_135_596_800_000n;
/** The end of the year 9999. A greater number counts true microseconds. */
const MAX_MILLIS = 253_402_300_799_999n;
const MAX_FLOAT = 3.4028234663852886e38;

/** A column's range as that version of the index stores it, or null if it cannot hold the values. */
export function storedRangeOf(
  { type, min, max }: Pick<ColumnRange, 'type' | 'min' | 'max'>,
  version: StatsVersion,
): StoredRange | null {
  const { wrapper, ordinal } = encodingOf(type);
  const additionalInfo = type.kind === 'decimal' ? `${type.precision},${type.scale}` : null;
  const valueType = version === 'V2' ? { typeOrdinal: ordinal, additionalInfo } : null;
  if (min === null || max === null) return { minValue: null, maxValue: null, valueType };
  const between = (kind: string, low: Bound, high: Bound): StoredRange => ({
    minValue: wrap(kind, low),
    maxValue: wrap(kind, high),
    valueType,
  });
  // Spark orders NaN last, but Hudi filters the ranges through Spark's cache, whose own bounds leave NaN out.
  // A maximum of NaN would hide the file from every `>` and `=`; infinity hides it only from a search for
  // NaN.
  if (Number.isNaN(max)) return between(wrapper, Number.isNaN(min) ? MAX_FLOAT : min, Infinity);
  if (version === 'V2') return between(wrapper, min, max);

  if (type.kind === 'date') return between('Date', min, max);
  if (type.kind === 'decimal') {
    // Rounded outwards, so that the range still holds every value.
    const low = rescaleDown(integer(min), type.scale);
    const high = -rescaleDown(-integer(max), type.scale);
    return low > -(10n ** V1_PRECISION) && high < 10n ** V1_PRECISION ? between('Decimal', low, high) : null;
  }
  if (type.kind === 'timestamp' && type.unit === 'millis') {
    // Hudi's writers store milliseconds here, and Spark reads microseconds. This range is right in both
    // units.
    const low = integer(min);
    const high = integer(max);
    return between('Long', low < 0n ? low * 1000n : low, high > 0n ? high * 1000n : high);
  }
  return between(wrapper, min, max);
}

/** Hudi throws when it merges two ranges whose values are of different Java classes. */
export function canMerge(a: StoredRange, b: StoredRange): boolean {
  if (a.minValue === null || b.minValue === null) return true;
  return (
    branchOf(a.minValue)[0] === branchOf(b.minValue)[0] &&
    a.valueType?.typeOrdinal === b.valueType?.typeOrdinal &&
    a.valueType?.additionalInfo === b.valueType?.additionalInfo
  );
}

/**
 * Returns `stored` in the type of `next`, if it counts microseconds and `next` milliseconds. Its numbers can
 * be mislabelled milliseconds, so the result holds them in either unit. Any other range is returned as it is.
 * Hudi can merge ranges of these two types.
 */
export function relabelledFor<Range extends StoredRange>(stored: Range, next: StoredRange): Range {
  const bounds = boundsOf(stored);
  const isRelabelled =
    stored.valueType?.typeOrdinal === MICROS_ORDINAL && next.valueType?.typeOrdinal === MILLIS_ORDINAL;
  if (!bounds || !isRelabelled) return stored;
  const low = integer(bounds.min);
  const high = integer(bounds.max);
  return {
    ...stored,
    minValue: wrap('Long', low > 0n ? low / 1000n : low),
    maxValue: wrap('Long', high < 0n || high > MAX_MILLIS ? high / 1000n : high),
    valueType: next.valueType,
  };
}

/**
 * Returns a range of all times, if `stored` is of plain longs and `next` of local timestamps, and otherwise
 * null. Hudi cannot merge those two types, so the range must be replaced, and this one hides no write.
 */
export function replacementOfUnlabelled(stored: StoredRange, next: StoredRange): StoredRange | null {
  const ordinal = next.valueType?.typeOrdinal;
  const isLocal = ordinal === LOCAL_MILLIS_ORDINAL || ordinal === LOCAL_MICROS_ORDINAL;
  if (!isLocal || stored.valueType?.typeOrdinal !== LONG_ORDINAL) return null;
  const scale = ordinal === LOCAL_MICROS_ORDINAL ? 1000n : 1n;
  const all = {
    minValue: wrap('Long', MIN_MILLIS * scale),
    maxValue: wrap('Long', (MAX_MILLIS + 1n) * scale - 1n),
  };
  return { ...unionOf(unionOf(stored, all), next), valueType: next.valueType };
}

/** Whether Hudi can merge `next` into a range with this history. */
export function canWiden(history: MetadataRecord[], next: StoredRange): boolean {
  return history.every(
    ({ ColumnStatsMetadata: earlier }) => !earlier || canMerge(relabelledFor(earlier, next), next),
  );
}

/** Returns the smallest range that contains both. `canMerge` must be true for them. */
export function unionOf(a: StoredRange, b: StoredRange): StoredRange {
  const first = boundsOf(a);
  const second = boundsOf(b);
  if (!first || !second) return first ? a : b;
  return {
    minValue: compareBounds(first.min, second.min) < 0 ? a.minValue : b.minValue,
    maxValue: compareBounds(first.max, second.max) > 0 ? a.maxValue : b.maxValue,
    valueType: b.valueType ?? null,
  };
}

/**
 * Returns null if the column holds only nulls. For decimals, the bounds are unscaled and `scale` is their
 * scale.
 */
export function boundsOf(range: StoredRange): { min: Bound; max: Bound; scale: number | null } | null {
  const { minValue, maxValue, valueType } = range;
  if (minValue === null || maxValue === null) return null;
  const [name, min] = branchOf(minValue);
  const max = branchOf(maxValue)[1];
  const isV1Decimal = name === wrapperName('Decimal');
  const isDecimal = isV1Decimal || valueType?.typeOrdinal === DECIMAL_ORDINAL;
  if (!isDecimal || !Buffer.isBuffer(min) || !Buffer.isBuffer(max)) return { min, max, scale: null };
  const scale = isV1Decimal ? V1_SCALE : Number(valueType?.additionalInfo?.split(',')[1]);
  return { min: fromTwosComplement(min), max: fromTwosComplement(max), scale };
}

/** The wrapper of a type's plain value, and the type's number in version 2. */
function encodingOf(type: Primitive): { wrapper: string; ordinal: number } {
  switch (type.kind) {
    case 'boolean':
      return { wrapper: 'Boolean', ordinal: 2 };
    case 'int':
      return { wrapper: 'Int', ordinal: 3 };
    case 'long':
      return { wrapper: 'Long', ordinal: LONG_ORDINAL };
    case 'float':
      return { wrapper: 'Float', ordinal: 5 };
    case 'double':
      return { wrapper: 'Double', ordinal: 6 };
    case 'string':
    case 'enum':
      return { wrapper: 'String', ordinal: 7 };
    case 'bytes':
      return { wrapper: 'Bytes', ordinal: 8 };
    case 'fixed':
      return { wrapper: 'Bytes', ordinal: 9 };
    case 'decimal':
      return { wrapper: 'Bytes', ordinal: DECIMAL_ORDINAL };
    case 'date':
      return { wrapper: 'Int', ordinal: 12 };
    case 'time':
      return type.unit === 'millis' ? { wrapper: 'Int', ordinal: 13 } : { wrapper: 'Long', ordinal: 14 };
    case 'timestamp':
      return {
        wrapper: 'Long',
        ordinal: (type.utc ? MILLIS_ORDINAL : LOCAL_MILLIS_ORDINAL) + (type.unit === 'millis' ? 0 : 1),
      };
  }
}

function wrap(kind: string, bound: Bound): Wrapped {
  let value = bound;
  if (kind === 'Long') value = integer(bound);
  else if (kind === 'Int') value = Number(bound);
  else if (typeof bound === 'bigint') value = toTwosComplement(bound);
  return { [wrapperName(kind)]: { value } };
}

function wrapperName(kind: string): string {
  return `${MODEL_NAMESPACE}.${kind}Wrapper`;
}

function branchOf(wrapped: Wrapped): [name: string, value: Bound] {
  const [branch] = Object.entries(wrapped);
  if (!branch) throw new TypeError('A wrapped value has no branch.');
  return [branch[0], branch[1].value];
}

/** Spark's order: strings by their UTF-8 bytes, and NaN above every number. */
export function compareBounds(a: Bound, b: Bound): number {
  if (typeof a === 'string' && typeof b === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (Buffer.isBuffer(a) && Buffer.isBuffer(b)) return Buffer.compare(a, b);
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  return a < b ? -1 : Number(a > b);
}

function rescaleDown(unscaled: bigint, scale: number): bigint {
  if (scale <= V1_SCALE) return unscaled * 10n ** BigInt(V1_SCALE - scale);
  const divisor = 10n ** BigInt(scale - V1_SCALE);
  return unscaled / divisor - (unscaled % divisor < 0n ? 1n : 0n);
}

function integer(bound: Bound): bigint {
  if (typeof bound === 'bigint' || typeof bound === 'number') return BigInt(bound);
  throw new TypeError(`The bound of an integer column is a ${typeof bound}.`);
}

function toTwosComplement(value: bigint): Buffer {
  let bits = 8;
  while (BigInt.asIntN(bits, value) !== value) bits += 8;
  const digits = BigInt.asUintN(bits, value).toString(16);
  return Buffer.from(digits.padStart(bits / 4, '0'), 'hex');
}

function fromTwosComplement(bytes: Buffer): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
}
