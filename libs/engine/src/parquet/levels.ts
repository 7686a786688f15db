import { bitWidthOf, decodeHybrid, encodeHybrid, readVarint, writeVarint } from './hybrid.ts';

/** A v1 page's section of levels, with its length in front. A column whose levels are all 0 has none. */
export function encodeLevels(levels: Uint8Array, max: number): Buffer {
  if (max === 0) return Buffer.alloc(0);
  const section = encodeHybrid(levels, bitWidthOf(max), 4);
  section.writeUInt32LE(section.length - 4);
  return section;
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

/** Fills `levels` from the section at the start of `page`, and returns the rest of the page. */
export function readLevels(page: Buffer, max: number, levels: Uint8Array): Buffer {
  if (max === 0) {
    levels.fill(0);
    return page;
  }
  const end = 4 + page.readUInt32LE();
  decodeHybrid(page.subarray(4, end), bitWidthOf(max), levels);
  return page.subarray(end);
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
