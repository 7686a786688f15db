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
  const out = Buffer.alloc(headerBytes + Math.ceil((length * (width + 4)) / 8) + 2 * MAX_WIDTH);
  let size = headerBytes;
  for (let at = 0; at < length;) {
    const start = startOfRepeats(values, at);
    size = writePackedRuns(values, at, start, width, out, size);
    if (start === length) break;
    at = endOfRepeats(values, start);
    size = writeVarint(out, size, (at - start) * 2);
    for (let shift = 0; shift < width; shift += 8) out[size++] = values[start]! >>> shift;
  }
  return out.subarray(0, size);
}

/** A bit-packed run holds a multiple of 8 values, so a run of repeats can begin only at such a distance from `from`. */
function startOfRepeats(values: Integers, from: number): number {
  const { length } = values;
  for (let at = from; at + MIN_REPEATS <= length; at += 8) {
    let same = 1;
    while (same < MIN_REPEATS && values[at + same] === values[at]) same++;
    if (same === MIN_REPEATS) return at;
  }
  return length;
}

function endOfRepeats(values: Integers, start: number): number {
  let end = start;
  while (end < values.length && values[end] === values[start]) end++;
  return end;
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
    const groups = (last - first + 7) >> 3;
    out[size++] = groups * 2 + 1;
    packBits(values, first, last, width, out, size);
    size += groups * width;
  }
  return size;
}

/** Writes the values from `from` to `to` at `start`, lowest bit first. A byte beyond them can be set to 0. */
export function packBits(
  values: Integers,
  from: number,
  to: number,
  width: number,
  out: Uint8Array,
  start: number,
): void {
  for (let i = from, at = start, waiting = 0, bits = 0; i < to; i++) {
    waiting |= values[i]! << bits;
    for (bits += width; bits >= 8; bits -= 8, waiting >>>= 8) out[at++] = waiting;
    out[at] = waiting;
  }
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
