import { isAscii, isUtf8 } from 'node:buffer';
import { Encoding, viewOf, type PageHeader } from '@laketender/table-format/parquet/thrift';
import { decodeHybrid, unpackBits } from '../parquet/hybrid.ts';
import { readLevels, soleRunOf } from '../parquet/levels.ts';
import { Physical, type Leaf } from '../parquet/parquet-schema.ts';
import { converterFor } from '../parquet/plain-values.ts';
import { findByteArrays, findFixedValues, isSameValue, SLACK } from '../parquet/value-bytes.ts';

/** How a file stores the values of a leaf. */
export interface StoredForm {
  physicalType: number;
  /** Maps each of the file's definition levels to the leaf's. */
  definitions: Uint8Array;
}

/** So many values stay in the processor's cache together. */
export const BLOCK = 256;

const WIDTHS = new Map<number, number>([
  [Physical.boolean, 1],
  [Physical.int32, 4],
  [Physical.float, 4],
  [Physical.int64, 8],
  [Physical.double, 8],
]);

/**
 * Consecutive rows of one leaf column, with their values still in Parquet's PLAIN encoding. A slot is a value,
 * a null or an empty collection. A row of a repeated leaf has one or more slots, and any other row has one.
 * The memory is reused from one `reset` to the next.
 */
export class ColumnRows {
  leaf!: Leaf;
  /** The bytes of each value, or 0 if each begins with its length. A boolean takes one byte. */
  width = 0;
  /** The number of the first row among the rows of all sources. */
  firstRow = 0;
  rowCount = 0;
  slotCount = 0;
  /** How many slots have no value. */
  nullCount = 0;
  /** Each row's first slot, and then `slotCount`. Only a repeated leaf has these, and `repetitions`. */
  rowStarts = new Int32Array(1);
  repetitions = new Uint8Array(0);
  definitions = new Uint8Array(0);
  /** For each slot with a value: its offset in the heap or, if negative, the complement of its place in `entries`. */
  values = new Int32Array(0);
  /** The offsets in the heap of the values of all dictionaries. */
  entries = new Int32Array(0);
  entryCount = 0;
  heap: Buffer = Buffer.alloc(0);
  view = viewOf(this.heap);
  heapSize = 0;
  /** Where the entries of the dictionary that was added last begin. */
  private dictionaryStart = 0;
  private hasPlainValues = false;
  private isEven: boolean | undefined = undefined;
  /** Nothing reads this. It keeps the compiler from dropping the reads of `measure`. */
  fetched = 0;

  reset(leaf: Leaf, firstRow: number): void {
    this.leaf = leaf;
    this.width = WIDTHS.get(leaf.physicalType) ?? ('size' in leaf.type ? (leaf.type.size ?? 0) : 0);
    this.firstRow = firstRow;
    this.hasPlainValues = false;
    this.rowCount = this.slotCount = this.nullCount = this.entryCount = this.heapSize = 0;
    if (leaf.physicalType === Physical.boolean) this.addEntries(Buffer.of(0, 1), 2);
  }

  /** Makes room for so many more bytes of values and so many more slots. */
  reserve(bytes: number, slots: number): void {
    if (this.heapSize + bytes + SLACK > this.heap.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.heapSize + bytes + SLACK, this.heap.length * 1.5));
      this.heap.copy(larger, 0, 0, this.heapSize);
      this.heap = larger;
      this.view = viewOf(larger);
    }
    const needed = this.slotCount + slots;
    this.definitions = withRoom(this.definitions, needed);
    this.values = withRoom(this.values, needed);
    if (this.leaf.maxRepetition > 0) this.repetitions = withRoom(this.repetitions, needed);
  }

  offsetOf(value: number): number {
    return value >= 0 ? value : this.entries[~value]!;
  }

  /** The number of bytes of the value at this offset, with those of its length. */
  lengthAt(offset: number): number {
    return this.width || 4 + this.view.getInt32(offset, true);
  }

  /**
   * The distance between the rows' values in the heap, if each row has one and all are equally long, or else 0.
   * A row's value is then found without a scattered read of `values`.
   */
  get stride(): number {
    const { rowCount, heapSize } = this;
    if (this.slotCount > rowCount || this.nullCount + this.entryCount > 0 || heapSize % rowCount !== 0)
      return 0;
    this.isEven ??= areEvenlySpaced(this.values, rowCount, heapSize / rowCount);
    return this.isEven ? heapSize / rowCount : 0;
  }

  /** Whether all rows have one and the same value, as those of a partition column do. */
  get isConstant(): boolean {
    const { entries, view } = this;
    if (this.slotCount > this.rowCount || this.nullCount > 0 || this.hasPlainValues) return false;
    return entries
      .subarray(0, this.entryCount)
      .every((entry) => isSameValue(view, entry, view, entries[0]!, this.lengthAt(entry)));
  }

  /**
   * Returns the number of bytes of some values, and has the processor fetch them. Values that lie scattered
   * arrive three times as fast for a loop that does nothing else, so it is run on each `BLOCK` before they are used.
   */
  measure(values: Int32Array, from: number, to: number): number {
    const { view, entries, width } = this;
    let bytes = 0;
    for (let i = from; i < to; i++) {
      const value = values[i]!;
      const offset = value >= 0 ? value : entries[~value]!;
      const length = width || 4 + view.getInt32(offset, true);
      this.fetched = view.getUint8(offset + length - 1);
      bytes += length;
    }
    return bytes;
  }

  addDictionary(plain: Buffer, count: number, form: StoredForm): void {
    this.addEntries(this.converted(plain, count, form), count);
  }

  /** Adds a data page. One of indexes refers to the dictionary that was added last. */
  addPage(body: Buffer, { valueCount: count, encoding }: PageHeader, form: StoredForm): void {
    this.reserve(0, count);
    this.isEven = undefined;
    this.hasPlainValues ||= encoding === Encoding.plain;
    const { leaf, slotCount: start } = this;
    const definitions = this.definitions.subarray(start, start + count);
    const repetitions = this.repetitions.subarray(start, start + count);
    const afterRepetitions =
      leaf.maxRepetition > 0 ? readLevels(body, leaf.maxRepetition, repetitions) : body;
    const { rest, present } = readDefinitions(afterRepetitions, form.definitions, definitions);

    const values = this.values.subarray(start, start + count);
    const dense = values.subarray(0, present);
    if (encoding !== Encoding.plain) this.addIndexes(rest, dense);
    else if (leaf.physicalType === Physical.boolean) addBooleans(rest, dense);
    else this.addPlain(this.converted(rest, present, form), dense);
    if (present < count) spread(values, present, definitions, leaf.maxDefinition);

    this.slotCount += count;
    this.nullCount += count - present;
    if (leaf.maxRepetition > 0) this.findRowStarts(start);
    else this.rowCount += count;
  }

  /** Adds rows that all have one value, given in PLAIN, or in which the leaf's top-level column is null. */
  addRepeats(plain: Buffer | null, count: number): void {
    this.reserve(0, count);
    const { leaf, slotCount: start } = this;
    this.slotCount += count;
    this.definitions.fill(plain ? leaf.maxDefinition : 0, start, this.slotCount);
    if (plain) {
      this.addEntries(plain, 1);
      this.values.fill(~this.dictionaryStart, start, this.slotCount);
    } else this.nullCount += count;
    if (leaf.maxRepetition === 0) return void (this.rowCount += count);
    this.repetitions.fill(0, start, this.slotCount);
    this.findRowStarts(start);
  }

  private converted(plain: Buffer, count: number, { physicalType }: StoredForm): Buffer {
    if (physicalType === this.leaf.physicalType) return plain;
    return converterFor(this.leaf, physicalType).values(plain.subarray(0, count * WIDTHS.get(physicalType)!));
  }

  private addEntries(plain: Buffer, count: number): void {
    if (count > plain.length) throw new Error('a dictionary has more entries than bytes');
    this.dictionaryStart = this.entryCount;
    this.entryCount += count;
    this.entries = withRoom(this.entries, this.entryCount);
    this.addPlain(plain, this.entries.subarray(this.dictionaryStart, this.entryCount));
  }

  /** Copies values into the heap, and fills `offsets` with their places. */
  private addPlain(plain: Buffer, offsets: Int32Array): void {
    this.reserve(plain.length, 0);
    const { heapSize: start, width, view } = this;
    const end = (this.heapSize += plain.copy(this.heap, start));
    const last =
      width > 0 ? findFixedValues(start, width, offsets) : findByteArrays(view, start, end, offsets);
    if (last < 0 || last > end) throw new Error('a value runs past the end of its page');
    if (width === 0 && this.leaf.type.kind !== 'bytes' && !isAscii(plain)) this.checkText(plain, offsets);
  }

  /** An Avro block has no checksum, so text that is not UTF-8 can be the only sign of damage. */
  private checkText(plain: Buffer, offsets: Int32Array): void {
    // The length of a short string is ASCII too.
    if (offsets.every((at) => this.lengthAt(at) < 4 + 0x80) && isUtf8(plain)) return;
    if (offsets.every((at) => isUtf8(this.heap.subarray(at + 4, at + this.lengthAt(at))))) return;
    throw new Error('a string is not valid UTF-8');
  }

  private addIndexes(page: Buffer, values: Int32Array): void {
    decodeHybrid(page.subarray(1), page[0] ?? 0, values);
    if (!referToEntries(values, this.dictionaryStart, this.entryCount))
      throw new Error('an index is beyond its dictionary');
  }

  private findRowStarts(from: number): void {
    this.rowStarts = withRoom(this.rowStarts, this.rowCount + this.slotCount - from + 2);
    this.rowCount = listRowStarts(this.repetitions, from, this.slotCount, this.rowStarts, this.rowCount);
    this.rowStarts[this.rowCount] = this.slotCount;
  }
}

/** Returns the array, or a longer one with the same start. */
export function withRoom<T extends Uint8Array | Int32Array>(array: T, length: number): T {
  if (length <= array.length) return array;
  const Type = array.constructor as new (length: number) => T;
  const larger = new Type(Math.max(length, Math.floor(array.length * 1.5)));
  larger.set(array);
  return larger;
}

function areEvenlySpaced(offsets: Int32Array, count: number, stride: number): boolean {
  for (let i = 0; i < count; i++) if (offsets[i] !== i * stride) return false;
  return true;
}

export function complement(numbers: Int32Array): void {
  for (let i = 0; i < numbers.length; i++) numbers[i] = ~numbers[i]!;
}

/** Fills `levels` from the start of a page, as `map` turns them. `present` is how many of the slots have a value. */
function readDefinitions(
  page: Buffer,
  map: Uint8Array,
  levels: Uint8Array,
): { rest: Buffer; present: number } {
  const max = map.length - 1;
  const run = soleRunOf(page, levels.length, max);
  if (run?.level === max) {
    levels.fill(map[max]!);
    return { rest: run.rest, present: levels.length };
  }
  const rest = readLevels(page, max, levels);
  return { rest, present: mapDefinitions(levels, map) };
}

/** Turns the indexes of a dictionary that begins at the entry `first` into values. Returns false if one is beyond it. */
function referToEntries(indexes: Int32Array, first: number, end: number): boolean {
  for (let i = 0; i < indexes.length; i++) {
    const entry = first + indexes[i]!;
    if (entry >= end) return false;
    indexes[i] = ~entry;
  }
  return true;
}

function listRowStarts(
  repetitions: Uint8Array,
  from: number,
  to: number,
  starts: Int32Array,
  rows: number,
): number {
  let row = rows;
  for (let slot = from; slot < to; slot++) {
    starts[row] = slot;
    row += +(repetitions[slot] === 0);
  }
  return row;
}

function mapDefinitions(levels: Uint8Array, map: Uint8Array): number {
  const max = map.length - 1;
  let present = 0;
  for (let i = 0; i < levels.length; i++) {
    const level = levels[i]!;
    if (level > max) throw new Error('a definition level is too high');
    present += (max - 1 - level) >>> 31;
    levels[i] = map[level]!;
  }
  return present;
}

/** The first two entries of a boolean column are false and true. */
function addBooleans(bits: Buffer, values: Int32Array): void {
  if (bits.length * 8 < values.length) throw new Error('a page has too few values');
  unpackBits(bits, 0, 1, values, 0, values.length);
  complement(values);
}

/** Moves the first `present` values to the slots that have one. */
function spread(values: Int32Array, present: number, definitions: Uint8Array, max: number): void {
  for (let slot = values.length - 1, next = present - 1; next >= 0; slot--) {
    values[slot] = values[next]!;
    next -= +(definitions[slot] === max);
  }
}
