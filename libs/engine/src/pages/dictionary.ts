import { withRoom, type ColumnRows } from './column-rows.ts';
import { hashOf, isSameValue } from '../parquet/value-bytes.ts';

/** parquet-mr's limit. */
const MAX_BYTES = 1024 * 1024;
/** A dictionary pays for itself if each entry is used about this often. */
const MIN_USES = 3;
const MAX_GROWTH = 4;
const SAMPLE = 1024;

let table = new Int32Array(0);
let indexOfEntry = new Int32Array(0);
let entries = new Int32Array(0);

/**
 * Builds the dictionary of `values`, which refer to `source`, and fills `indexes`. Returns each entry's offset
 * in the source's heap, valid until the next call, or null if a dictionary would not pay.
 */
export function dictionaryOf(source: ColumnRows, values: Int32Array, indexes: Int32Array): Int32Array | null {
  const paying = payingDictionaryOf(source, values, indexes);
  if (paying || !growsWithoutOne(source, values)) return paying;
  const dictionary = new Dictionary(source, values.length, Infinity);
  dictionary.addAll(values, 0, values.length, indexes);
  return entries.subarray(0, dictionary.size);
}

/** Long values that the source's dictionaries hold once could, written out, take any amount of memory. */
function growsWithoutOne(source: ColumnRows, values: Int32Array): boolean {
  if (source.entryCount === 0) return false;
  const stored = (source.heapSize / source.slotCount + Int32Array.BYTES_PER_ELEMENT) * values.length;
  return source.measure(values, 0, values.length) > MAX_GROWTH * stored + MAX_BYTES;
}

function payingDictionaryOf(source: ColumnRows, values: Int32Array, indexes: Int32Array): Int32Array | null {
  const limit = Math.min(Math.floor(values.length / MIN_USES), MAX_BYTES / 4);
  if (limit === 0) return null;
  const dictionary = new Dictionary(source, limit, MAX_BYTES);
  if (!dictionary.addAll(values, 0, Math.min(SAMPLE, values.length), indexes)) return null;
  // n draws from d values repeat about n² / 2d times.
  const repeats = SAMPLE - dictionary.size;
  if (repeats < SAMPLE / 2 && SAMPLE ** 2 > 2 * repeats * limit) return null;
  return dictionary.addAll(values, SAMPLE, values.length, indexes)
    ? entries.subarray(0, dictionary.size)
    : null;
}

class Dictionary {
  size = 0;
  private bytes = 0;
  /** A hash is shifted by this to give its place in the table, which is at most half full. */
  private readonly shift: number;

  constructor(
    private readonly source: ColumnRows,
    private readonly limit: number,
    private readonly maxBytes: number,
  ) {
    this.shift = Math.clz32(limit) - 1;
    const places = 1 << (32 - this.shift);
    table = withRoom(table, places).fill(-1, 0, places);
    indexOfEntry = withRoom(indexOfEntry, source.entryCount).fill(-1, 0, source.entryCount);
    entries = withRoom(entries, limit);
  }

  /** Returns false once the dictionary is full. A value from a dictionary of the source is looked up only once. */
  addAll(values: Int32Array, from: number, to: number, indexes: Int32Array): boolean {
    const known = indexOfEntry;
    for (let i = from; i < to; i++) {
      const value = values[i]!;
      let index = value < 0 ? known[~value]! : -1;
      if (index < 0) index = this.indexOf(value);
      if (index < 0) return false;
      indexes[i] = index;
    }
    return true;
  }

  private indexOf(value: number): number {
    const { source, shift } = this;
    const { view } = source;
    const offset = source.offsetOf(value);
    const length = source.lengthAt(offset);
    let place = hashOf(view, offset, length) >>> shift;
    let index: number;
    while ((index = table[place]!) >= 0 && !isSameValue(view, entries[index]!, view, offset, length))
      place = (place + 1) & (-1 >>> shift);
    if (index < 0) {
      if (this.size === this.limit || (this.bytes += length) > this.maxBytes) return -1;
      entries[(table[place] = index = this.size++)] = offset;
    }
    if (value < 0) indexOfEntry[~value] = index;
    return index;
  }
}
