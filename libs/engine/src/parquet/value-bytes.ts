// The innermost loops, over the bytes of PLAIN values. Each function ends with its loop: V8 compiles a long
// loop while it runs, and throws that code away when it then reaches a statement that has never run.
//
// A double moves eight bytes at once, and keeps them exactly unless they spell NaN. Two doubles that are equal
// have the same bytes, unless they are 0 and -0.

/** Values are read and written eight bytes at a time, so a buffer needs this much room after its last one. */
export const SLACK = 8;
const MIX = 0x9e3779b1 | 0;

export function copyValue(from: DataView, offset: number, length: number, to: DataView, at: number): void {
  for (let i = 0; i < length; i += 8) {
    const bytes = from.getFloat64(offset + i, true);
    if (bytes === bytes) to.setFloat64(at + i, bytes, true);
    else {
      to.setInt32(at + i, from.getInt32(offset + i, true), true);
      to.setInt32(at + i + 4, from.getInt32(offset + i + 4, true), true);
    }
  }
}

/** A value that has no fixed width begins with its length, so a shorter one differs before it ends. */
export function isSameValue(a: DataView, inA: number, b: DataView, inB: number, length: number): boolean {
  let i = 0;
  while (i + 8 <= length && areSameEight(a, inA + i, b, inB + i)) i += 8;
  for (; i < length; i += 4) {
    const differences = a.getInt32(inA + i, true) ^ b.getInt32(inB + i, true);
    if (differences << (8 * Math.max(0, i + 4 - length)) !== 0) return false;
  }
  return true;
}

/** True only if eight bytes are the same, but not for all that are. */
export function areSameEight(a: DataView, inA: number, b: DataView, inB: number): boolean {
  const bytes = a.getFloat64(inA, true);
  return bytes === b.getFloat64(inB, true) && bytes !== 0;
}

export function hashOf(view: DataView, offset: number, length: number): number {
  let hash = 0;
  for (let i = 0; i < length; i += 4) {
    const word = view.getInt32(offset + i, true) << (8 * Math.max(0, i + 4 - length));
    hash = Math.imul(hash ^ (hash >>> 15) ^ word, MIX);
  }
  return Math.imul(hash ^ (hash >>> 15), MIX);
}

/** Fills `offsets` for values of one width, and returns where they end. */
export function findFixedValues(start: number, width: number, offsets: Int32Array): number {
  let at = start;
  for (let i = 0; i < offsets.length; i++, at += width) offsets[i] = at;
  return at;
}

/** Fills `offsets` for values that begin with their lengths. Returns where they end, or -1 if that is after `end`. */
export function findByteArrays(view: DataView, start: number, end: number, offsets: Int32Array): number {
  let at = start;
  for (let i = 0; i < offsets.length; i++) {
    const length = view.getInt32(at, true);
    if (length < 0 || length > end - at - 4) return -1;
    offsets[i] = at;
    at += 4 + length;
  }
  return at;
}
