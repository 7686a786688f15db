import type { Bound } from '@laketender/table-format/metadata-table/new-base-file';
import { viewOf, type Bounds } from '@laketender/table-format/parquet/thrift';
import { Physical, type Leaf } from '../parquet/parquet-schema.ts';
import { withRoom, type ColumnRows } from './column-rows.ts';
import { areSameEight, findByteArrays, findFixedValues, isSameValue } from '../parquet/value-bytes.ts';

/** The least and greatest value, in PLAIN without a length, or null if there is no value. NaN is the greatest. */
export interface ValueRange {
  nullCount: number;
  bounds: Pick<Bounds, 'min' | 'max'> | null;
}

/** A longer bound is cut short in the footer. */
const MAX_BOUND_BYTES = 256;

/** The offsets of the least and the greatest value. The loops below note them here, and so end with their loop. */
const found = { min: 0, max: 0 };
const SIGN = 1 << 31;

let scratch = { offsets: new Int32Array(0), isSeen: new Uint8Array(0) };

export function rangeOf(rows: ColumnRows): ValueRange {
  const { leaf, heap, width, nullCount, slotCount, entryCount } = rows;
  if (nullCount === 0 && entryCount === 0)
    return { nullCount, bounds: boundsAt(leaf, heap, width, rows.values.subarray(0, slotCount)) };
  scratch = { offsets: withRoom(scratch.offsets, slotCount), isSeen: withRoom(scratch.isSeen, entryCount) };
  const count = listValues(rows, scratch.offsets, scratch.isSeen.fill(0, 0, entryCount));
  return { nullCount, bounds: boundsAt(leaf, heap, width, scratch.offsets.subarray(0, count)) };
}

export function joinRanges(leaf: Leaf, ranges: ValueRange[]): ValueRange {
  if (ranges.length === 1) return ranges[0]!;
  const values = ranges.flatMap(({ bounds }) => (bounds ? [bounds.min, bounds.max] : []));
  const width = leaf.physicalType === Physical.bytes ? 0 : (values[0]?.length ?? 0);
  const lengthOf = ({ length }: Uint8Array): Uint8Array[] =>
    width > 0 ? [] : [new Uint8Array(Int32Array.of(length).buffer)];
  const plain = Buffer.concat(values.flatMap((value) => [...lengthOf(value), value]));
  const offsets = new Int32Array(values.length);
  if (width > 0) findFixedValues(0, width, offsets);
  else findByteArrays(viewOf(plain), 0, plain.length, offsets);
  return {
    nullCount: ranges.reduce((sum, { nullCount }) => sum + nullCount, 0),
    bounds: boundsAt(leaf, plain, width, offsets),
  };
}

/** Lists the offsets of the rows' values, with each entry of a dictionary only once, and returns their number. */
function listValues(rows: ColumnRows, offsets: Int32Array, isSeen: Uint8Array): number {
  const { definitions, values, entries, slotCount } = rows;
  const { maxDefinition } = rows.leaf;
  let count = 0;
  for (let slot = 0; slot < slotCount; slot++) {
    if (definitions[slot] !== maxDefinition) continue;
    const value = values[slot]!;
    if (value >= 0) offsets[count++] = value;
    else if (isSeen[~value] === 0) {
      isSeen[~value] = 1;
      offsets[count++] = entries[~value]!;
    }
  }
  return count;
}

function boundsAt(
  { type, physicalType }: Leaf,
  heap: Buffer,
  width: number,
  offsets: Int32Array,
): ValueRange['bounds'] {
  if (offsets.length === 0) return null;
  const view = viewOf(heap);
  found.min = found.max = offsets[0]!;
  if (physicalType === Physical.int32 || physicalType === Physical.int64)
    findAmongIntegers(view, offsets, width - 4);
  else if (physicalType === Physical.float || physicalType === Physical.double)
    findAmongReals(view, offsets, width);
  else findAmongBytes(view, offsets, width, type.kind === 'decimal' ? 0x80 : 0);
  const valueAt = (at: number): Uint8Array =>
    new Uint8Array(
      width > 0 ? heap.subarray(at, at + width) : heap.subarray(at + 4, at + 4 + view.getInt32(at, true)),
    );
  return { min: valueAt(found.min), max: valueAt(found.max) };
}

/** `high` is the offset of the signed word in a value. An int is its own low word too. */
function findAmongIntegers(view: DataView, offsets: Int32Array, high: number): void {
  let minHigh = view.getInt32(found.min + high, true);
  let minLow = view.getInt32(found.min, true) ^ SIGN;
  let maxHigh = minHigh;
  let maxLow = minLow;
  for (let i = 1; i < offsets.length; i++) {
    const at = offsets[i]!;
    const upper = view.getInt32(at + high, true);
    const lower = view.getInt32(at, true) ^ SIGN;
    if (upper > maxHigh || (upper === maxHigh && lower > maxLow)) {
      found.max = at;
      maxHigh = upper;
      maxLow = lower;
    } else if (upper < minHigh || (upper === minHigh && lower < minLow)) {
      found.min = at;
      minHigh = upper;
      minLow = lower;
    }
  }
}

function findAmongReals(view: DataView, offsets: Int32Array, width: number): void {
  let min = width === 4 ? view.getFloat32(found.min, true) : view.getFloat64(found.min, true);
  let max = min;
  for (let i = 1; i < offsets.length; i++) {
    const at = offsets[i]!;
    const value = width === 4 ? view.getFloat32(at, true) : view.getFloat64(at, true);
    if (value > min && value < max) continue;
    if (isBelow(max, value)) {
      found.max = at;
      max = value;
    } else if (isBelow(value, min)) {
      found.min = at;
      min = value;
    }
  }
}

/** As in Java, -0 is below 0, and NaN above all. */
function isBelow(a: number, b: number): boolean {
  return a < b || (Number.isNaN(b) && !Number.isNaN(a)) || (Object.is(a, -0) && Object.is(b, 0));
}

/**
 * `sign` is flipped in each value's first byte. Most values agree with both bounds up to the first word in which
 * those differ, and lie between them there, which is quick to see.
 */
function findAmongBytes(view: DataView, offsets: Int32Array, width: number, sign: number): void {
  const first = width > 0 ? 0 : 4;
  for (let i = 1; i < offsets.length; i++) {
    const { min, max } = found;
    const shared = Math.min(width || view.getInt32(min, true), width || view.getInt32(max, true));
    let word = first;
    while (word + 4 <= first + shared && view.getInt32(min + word) === view.getInt32(max + word)) word += 4;
    if (word + 4 <= first + shared)
      i = skipBetween(view, offsets, i, width, word, word === 0 && sign ? 0 : SIGN);
    const at = offsets[i] ?? min;
    if (isAfter(view, at, max, width, sign)) found.max = at;
    else if (isAfter(view, min, at, width, sign)) found.min = at;
  }
}

/** Returns the first position from `start` whose value is not plainly between the bounds at the offset `word`. */
function skipBetween(
  view: DataView,
  offsets: Int32Array,
  start: number,
  width: number,
  word: number,
  flipped: number,
): number {
  const { min, max } = found;
  const first = width > 0 ? 0 : 4;
  const low = view.getInt32(min + word) ^ flipped;
  const high = view.getInt32(max + word) ^ flipped;
  let i = start;
  for (; i < offsets.length; i++) {
    const at = offsets[i]!;
    if (width === 0 && view.getInt32(at, true) < word) break;
    const own = view.getInt32(at + word) ^ flipped;
    if (own <= low || own >= high || !isSameValue(view, at + first, view, min + first, word - first)) break;
  }
  return i;
}

function isAfter(view: DataView, a: number, b: number, width: number, sign: number): boolean {
  const lengthOfA = width || view.getInt32(a, true);
  const lengthOfB = width || view.getInt32(b, true);
  const first = width > 0 ? 0 : 4;
  const end = first + Math.min(lengthOfA, lengthOfB);
  let i = first;
  while (i + 8 <= end && areSameEight(view, a + i, view, b + i)) i += 8;
  while (i + 4 <= end && view.getInt32(a + i, true) === view.getInt32(b + i, true)) i += 4;
  for (; i < end; i++) {
    const flipped = i === 0 ? sign : 0;
    const difference = (view.getUint8(a + i) ^ flipped) - (view.getUint8(b + i) ^ flipped);
    if (difference !== 0) return difference > 0;
  }
  return lengthOfA > lengthOfB;
}

/** Parquet's footer must not hold a NaN, and should not hold a long value. */
export function footerBoundsOf(leaf: Leaf, { bounds }: ValueRange): Bounds | undefined {
  if (!bounds) return undefined;
  const { min, max } = bounds;
  if (leaf.physicalType !== Physical.bytes)
    return Number.isNaN(boundOf(leaf, max)) ? undefined : { min, max, minIsExact: true, maxIsExact: true };
  const isText = leaf.type.kind !== 'bytes';
  const low = min.length > MAX_BOUND_BYTES ? prefixOf(min, isText) : min;
  const high = (max.length > MAX_BOUND_BYTES && successorOf(prefixOf(max, isText), isText)) || max;
  return { min: low, max: high, minIsExact: low === min, maxIsExact: high === max };
}

function prefixOf(value: Uint8Array, isText: boolean): Buffer {
  let length = MAX_BOUND_BYTES;
  while (isText && (value[length]! & 0xc0) === 0x80) length--;
  return Buffer.from(value.subarray(0, length));
}

/** A value above all that begin with `prefix`, or null if its last byte or character cannot be raised. */
function successorOf(prefix: Buffer, isText: boolean): Buffer | null {
  const encoding = isText ? 'utf8' : 'latin1';
  const characters = Array.from(prefix.toString(encoding));
  const last = characters.pop()!.codePointAt(0)!;
  if (isText ? last === 0xd7ff || last === 0x10ffff : last === 0xff) return null;
  return Buffer.from(characters.join('') + String.fromCodePoint(last + 1), encoding);
}

/** A stored bound, as the metadata table takes it. */
export function boundOf({ type, physicalType }: Leaf, stored: Uint8Array): Bound {
  const bytes = Buffer.from(stored);
  if (type.kind === 'decimal') return BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`));
  if (type.kind === 'string' || type.kind === 'enum') return bytes.toString();
  if (physicalType === Physical.boolean) return bytes[0] === 1;
  if (physicalType === Physical.int32) return bytes.readInt32LE();
  if (physicalType === Physical.int64) return bytes.readBigInt64LE();
  if (physicalType === Physical.float) return bytes.readFloatLE();
  return physicalType === Physical.double ? bytes.readDoubleLE() : bytes;
}
