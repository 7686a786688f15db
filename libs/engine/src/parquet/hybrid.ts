// Parquet's hybrid of run-length and bit-packed runs, in which it stores levels and dictionary indexes.

type Integers = Uint8Array | Int32Array;

/** Readers are only sure to accept bit-packed runs that are no longer than those that parquet-mr writes. */
const VALUES_PER_PACKED_RUN = 63 * 8;
const MIN_REPEATS = 16;
/** A value and seven waiting bits must fit in an int. */
const MAX_WIDTH = 24;

export function bitWidthOf(max: number): number {
  return 32 - Math.clz32(max);
}

/** Fills `out` from runs of `width` bits a value. */
export function decodeHybrid(runs: Uint8Array, width: number, out: Integers): void {
  if (width > MAX_WIDTH) throw new Error(`a page has indexes of ${width} bits`);
  const cursor = { at: 0 };
  for (let filled = 0; filled < out.length;) {
    if (cursor.at >= runs.length) throw new Error('a page has too few levels or indexes');
    const header = readVarint(runs, cursor);
    const count = Math.min(out.length - filled, (header >>> 1) * (header & 1 ? 8 : 1));
    const bytes = Math.ceil(((header & 1 ? count : 1) * width) / 8);
    if (cursor.at + bytes > runs.length) throw new Error('a run of levels or indexes is cut short');
    if (header & 1) unpackBits(runs, cursor.at, width, out, filled, filled + count);
    else out.fill(littleEndianAt(runs, cursor.at, bytes), filled, filled + count);
    cursor.at += bytes;
    filled += count;
  }
}

/** Returns the runs, after `headerBytes` bytes that the caller fills. */
export function encodeHybrid(values: Integers, width: number, headerBytes: number): Buffer {
  const { length } = values;
  const out = Buffer.allocUnsafe(headerBytes + Math.ceil((length * (width + 4)) / 8) + 2 * MAX_WIDTH);
  let size = headerBytes;
  let unwritten = 0;
  // A bit-packed run holds a multiple of 8 values, so a run of repeats can begin only at such a distance.
  for (let at = 0; at < length;) {
    const value = values[at]!;
    let end = at + 1;
    while (end < length && values[end] === value) end++;
    if (end - at < MIN_REPEATS) {
      at += 8;
      continue;
    }
    size = writePackedRuns(values, unwritten, at, width, out, size);
    size = writeVarint(out, size, (end - at) * 2);
    for (let shift = 0; shift < width; shift += 8) out[size++] = value >>> shift;
    at = unwritten = end;
  }
  return out.subarray(0, writePackedRuns(values, unwritten, length, width, out, size));
}

function writePackedRuns(
  values: Integers,
  from: number,
  to: number,
  width: number,
  out: Uint8Array,
  start: number,
): number {
  let size = start;
  for (let first = from; first < to; first += VALUES_PER_PACKED_RUN) {
    const last = Math.min(to, first + VALUES_PER_PACKED_RUN);
    const groups = Math.ceil((last - first) / 8);
    out[size++] = groups * 2 + 1;
    const end = size + groups * width;
    for (size = packBits(values, first, last, width, out, size); size < end; size++) out[size] = 0;
  }
  return size;
}

/** Writes the values from `from` to `to` at `start`, lowest bit first, and returns where they end. */
export function packBits(
  values: Integers,
  from: number,
  to: number,
  width: number,
  out: Uint8Array,
  start: number,
): number {
  let at = start;
  let waiting = 0;
  let bits = 0;
  for (let i = from; i < to; i++) {
    waiting |= values[i]! << bits;
    for (bits += width; bits >= 8; bits -= 8, waiting >>>= 8) out[at++] = waiting;
  }
  if (bits > 0) out[at++] = waiting;
  return at;
}

export function unpackBits(
  bytes: Uint8Array,
  start: number,
  width: number,
  out: Integers,
  from: number,
  to: number,
): void {
  const mask = (1 << width) - 1;
  let at = start;
  let waiting = 0;
  let bits = 0;
  for (let i = from; i < to; i++) {
    for (; bits < width; bits += 8) waiting |= bytes[at++]! << bits;
    out[i] = waiting & mask;
    waiting >>>= width;
    bits -= width;
  }
}

function littleEndianAt(bytes: Uint8Array, at: number, length: number): number {
  let value = 0;
  for (let i = 0; i < length; i++) value |= bytes[at + i]! << (8 * i);
  return value;
}

export function readVarint(bytes: Uint8Array, cursor: { at: number }): number {
  let value = 0;
  for (let shift = 0; ; shift += 7) {
    const byte = bytes[cursor.at++] ?? 0;
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value >>> 0;
  }
}

export function writeVarint(out: Uint8Array, start: number, value: number): number {
  let at = start;
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) out[at++] = (rest & 0x7f) | 0x80;
  out[at++] = rest;
  return at;
}
