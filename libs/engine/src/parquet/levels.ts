// Parquet's hybrid of run-length and bit-packed runs, as used for levels and for dictionary indexes.

/** Readers are only sure to accept bit-packed runs that are no longer than those that parquet-mr writes. */
const GROUPS_PER_RUN = 63;

function bitWidthOf(max: number): number {
  return 32 - Math.clz32(max);
}

/** A v1 page's section of levels, with its length in front. A column whose levels are all 0 has none. */
export function encodeLevels(levels: Uint8Array, count: number, max: number): Buffer {
  if (max === 0) return Buffer.alloc(0);
  const width = bitWidthOf(max);
  const groups = Math.ceil(count / 8);
  let same = 0;
  while (same < count && levels[same] === levels[0]) same++;
  if (same === count) return encodeRun(levels[0] ?? 0, count, max);
  const out = Buffer.alloc(4 + groups * width + Math.ceil(groups / GROUPS_PER_RUN));
  let at = 4;
  for (let group = 0; group < groups; group += GROUPS_PER_RUN) {
    const run = Math.min(GROUPS_PER_RUN, groups - group);
    out[at++] = run * 2 + 1;
    packBits(levels.subarray(group * 8, Math.min(count, (group + run) * 8)), width, out, at);
    at += run * width;
  }
  out.writeUInt32LE(at - 4);
  return out.subarray(0, at);
}

/** Encodes the section of levels for `count` repeats of one level. */
export function encodeRun(level: number, count: number, max: number): Buffer {
  if (max === 0) return Buffer.alloc(0);
  const out = Buffer.alloc(10);
  const at = writeVarint(out, 4, count * 2);
  out[at] = level;
  out.writeUInt32LE(at + 1 - 4);
  return out.subarray(0, at + 1);
}

/** If the levels at the start of `page` are a single run, returns its level and the rest of the page. */
export function soleRunOf(page: Buffer, count: number, max: number): { level: number; rest: Buffer } | null {
  if (max === 0) return { level: 0, rest: page };
  const cursor = { at: 4 };
  if (readVarint(page, cursor) !== count * 2) return null;
  return { level: page[cursor.at]!, rest: page.subarray(4 + page.readUInt32LE()) };
}

/** `out` must be zeroed. */
export function packBits(values: Uint8Array, width: number, out: Uint8Array, start: number): void {
  for (let i = 0, bit = 0; i < values.length; i++, bit += width) {
    const shifted = values[i]! << (bit & 7);
    out[start + (bit >> 3)]! |= shifted;
    if (shifted > 255) out[start + (bit >> 3) + 1]! |= shifted >> 8;
  }
}

/** Reads the section of levels at the start of `page`, and returns the levels and the rest of the page. */
export function decodeLevels(page: Buffer, count: number, max: number): { levels: Uint8Array; rest: Buffer } {
  const levels = new Uint8Array(count);
  if (max === 0) return { levels, rest: page };
  const width = bitWidthOf(max);
  const mask = (1 << width) - 1;
  const end = 4 + page.readUInt32LE();
  const cursor = { at: 4 };
  for (let filled = 0; filled < count;) {
    if (cursor.at >= end) throw new Error('a page has too few levels');
    const header = readVarint(page, cursor);
    const length = Math.min(count - filled, header & 1 ? (header >>> 1) * 8 : header >>> 1);
    if (header & 1) {
      for (let i = 0, bit = cursor.at * 8; i < length; i++, bit += width) {
        levels[filled + i] = ((page[bit >>> 3]! | ((page[(bit >>> 3) + 1] ?? 0) << 8)) >> (bit & 7)) & mask;
      }
      cursor.at += (header >>> 1) * width;
    } else {
      levels.fill(page[cursor.at++]!, filled, filled + length);
    }
    filled += length;
  }
  return { levels, rest: page.subarray(end) };
}

/**
 * DuckDB pads its last bit-packed run to 256 values, and Spark rejects a run that is longer than its page.
 * This cuts the dictionary indexes of a page down to the groups that hold its `count` values.
 */
export function trimIndexes(indexes: Buffer, count: number): Buffer[] {
  const width = indexes[0] ?? 0;
  const cursor = { at: 1 };
  for (let left = count; left > 0;) {
    if (cursor.at >= indexes.length) throw new Error('a page has too few dictionary indexes');
    const start = cursor.at;
    const header = readVarint(indexes, cursor);
    const length = header >>> 1;
    if (header & 1 && length * 8 >= left + 8) {
      const groups = Math.ceil(left / 8);
      const shorter = Buffer.alloc(5);
      return [
        indexes.subarray(0, start),
        shorter.subarray(0, writeVarint(shorter, 0, groups * 2 + 1)),
        indexes.subarray(cursor.at, cursor.at + groups * width),
      ];
    }
    cursor.at += header & 1 ? length * width : Math.ceil(width / 8);
    left -= header & 1 ? length * 8 : length;
  }
  return [indexes.length > 0 ? indexes.subarray(0, cursor.at) : Buffer.of(0)];
}

function readVarint(bytes: Uint8Array, cursor: { at: number }): number {
  let value = 0;
  for (let shift = 0; ; shift += 7) {
    const byte = bytes[cursor.at++] ?? 0;
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value >>> 0;
  }
}

function writeVarint(out: Uint8Array, start: number, value: number): number {
  let at = start;
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) out[at++] = (rest & 0x7f) | 0x80;
  out[at++] = rest;
  return at;
}
