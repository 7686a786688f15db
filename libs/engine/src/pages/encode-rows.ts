import { Encoding, PageType, viewOf } from '@laketender/table-format/parquet/thrift';
import { bitWidthOf, encodeHybrid, packBits } from '../parquet/hybrid.ts';
import { encodeLevels, encodeRun } from '../parquet/levels.ts';
import { Physical } from '../parquet/parquet-schema.ts';
import { ILLEGAL_LEVEL, refuseNull } from '../parquet/stored-leaves.ts';
import { BLOCK, complement, withRoom, type ColumnRows } from './column-rows.ts';
import { dictionaryOf } from './dictionary.ts';
import { copyValue, SLACK } from '../parquet/value-bytes.ts';

/** A page that is not compressed yet. Its `body` is valid until the next page is asked for. */
export interface RawPage {
  type: number;
  encoding: number;
  valueCount: number;
  body: Buffer;
}

/** Where a page ends in `picked`. */
interface End {
  slot: number;
  value: number;
}

const PAGE_BYTES = 1024 * 1024;
/** Values that are longer on average are copied natively. */
const SHORT_VALUE_BYTES = 256;

/** The slots of the chosen rows, and the values of those slots that have one. */
const picked = {
  repetitions: new Uint8Array(0),
  definitions: new Uint8Array(0),
  values: new Int32Array(0),
  indexes: new Int32Array(0),
};
let page = { bytes: Buffer.alloc(0), view: viewOf(Buffer.alloc(0)) };

/** Yields the pages of a column chunk that has these rows of `source`, in this order. */
export function* encodeRows(source: ColumnRows, rows: Int32Array): Generator<RawPage> {
  const { leaf } = source;
  const isDense = leaf.maxRepetition === 0 && source.nullCount === 0;
  const ends = pickRows(source, rows, isDense);
  const total = ends.at(-1)!;
  if (!isDense && Buffer.from(picked.definitions.buffer, 0, total.slot).includes(ILLEGAL_LEVEL))
    refuseNull(leaf);
  const values = picked.values.subarray(0, total.value);
  const indexes = (picked.indexes = withRoom(picked.indexes, values.length));
  const isBoolean = leaf.physicalType === Physical.boolean;
  const dictionary = isBoolean ? null : dictionaryOf(source, values, indexes);
  const encoding = dictionary ? Encoding.plainDictionary : Encoding.plain;
  if (dictionary) {
    const body = plainPage([], source, dictionary);
    yield { type: PageType.dictionary, encoding, valueCount: dictionary.length, body };
  }
  let start: End = { slot: 0, value: 0 };
  for (const end of ends) {
    const valueCount = end.slot - start.slot;
    const levels = isDense
      ? [encodeRun(leaf.maxDefinition, valueCount, leaf.maxDefinition)]
      : [
          encodeLevels(picked.repetitions.subarray(start.slot, end.slot), leaf.maxRepetition),
          encodeLevels(picked.definitions.subarray(start.slot, end.slot), leaf.maxDefinition),
        ];
    const own = values.subarray(start.value, end.value);
    const body = dictionary
      ? Buffer.concat([...levels, encodeIndexes(indexes.subarray(start.value, end.value), dictionary.length)])
      : isBoolean
        ? Buffer.concat([...levels, encodeBooleans(own)])
        : plainPage(levels, source, own);
    yield { type: PageType.data, encoding, valueCount, body };
    start = end;
  }
}

function pickRows(source: ColumnRows, rows: Int32Array, isDense: boolean): End[] {
  const isFlat = source.leaf.maxRepetition === 0;
  const fitting = Math.ceil((PAGE_BYTES * source.rowCount) / (source.heapSize + source.slotCount));
  const pageRows = Math.ceil(rows.length / Math.ceil(rows.length / fitting));
  const slots = isFlat ? rows.length : countSlots(source, rows);
  if (!isFlat) picked.repetitions = withRoom(picked.repetitions, slots);
  picked.definitions = withRoom(picked.definitions, slots);
  picked.values = withRoom(picked.values, slots);
  const ends: End[] = [];
  const end = { slot: 0, value: 0 };
  for (let first = 0; first < rows.length; first += pageRows) {
    const own = rows.subarray(first, first + pageRows);
    const pick = isDense ? pickDense : isFlat ? pickFlat : pickRepeated;
    end.value = pick(source, own, end.slot, end.value);
    end.slot += isFlat ? own.length : countSlots(source, own);
    ends.push({ ...end });
  }
  return ends;
}

function countSlots({ firstRow, rowStarts }: ColumnRows, rows: Int32Array): number {
  let slots = 0;
  for (let i = 0; i < rows.length; i++)
    slots += rowStarts[rows[i]! - firstRow + 1]! - rowStarts[rows[i]! - firstRow]!;
  return slots;
}

// Each of these three adds rows to `picked`, and returns how many values it then has.

function pickDense(
  { firstRow, stride, values: fromValues }: ColumnRows,
  rows: Int32Array,
  _: number,
  firstValue: number,
): number {
  const { values } = picked;
  let value = firstValue;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]! - firstRow;
    values[value++] = stride > 0 ? row * stride : fromValues[row]!;
  }
  return value;
}

function pickFlat(source: ColumnRows, rows: Int32Array, firstSlot: number, firstValue: number): number {
  const { firstRow, definitions: fromDefinitions, values: fromValues } = source;
  const { definitions, values } = picked;
  const max = source.leaf.maxDefinition;
  let value = firstValue;
  for (let i = 0; i < rows.length; i++) {
    const from = rows[i]! - firstRow;
    const level = (definitions[firstSlot + i] = fromDefinitions[from]!);
    values[value] = fromValues[from]!;
    value += +(level === max);
  }
  return value;
}

function pickRepeated(source: ColumnRows, rows: Int32Array, firstSlot: number, firstValue: number): number {
  const {
    firstRow,
    rowStarts,
    repetitions: fromRepetitions,
    definitions: fromDefinitions,
    values: fromValues,
  } = source;
  const { repetitions, definitions, values } = picked;
  const max = source.leaf.maxDefinition;
  let slot = firstSlot;
  let value = firstValue;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]! - firstRow;
    for (let from = rowStarts[row]!, end = rowStarts[row + 1]!; from < end; from++) {
      repetitions[slot] = fromRepetitions[from]!;
      const level = (definitions[slot++] = fromDefinitions[from]!);
      values[value] = fromValues[from]!;
      value += +(level === max);
    }
  }
  return value;
}

function encodeIndexes(indexes: Int32Array, dictionarySize: number): Buffer {
  const width = Math.max(1, bitWidthOf(dictionarySize - 1));
  return encodeHybrid(indexes, width, 1).fill(width, 0, 1);
}

/** False and true are the first two entries of a boolean column. This overwrites `values`. */
function encodeBooleans(values: Int32Array): Buffer {
  const bits = Buffer.allocUnsafe(Math.ceil(values.length / 8));
  complement(values);
  packBits(values, 0, values.length, 1, bits, 0);
  return bits;
}

function plainPage(levels: Buffer[], source: ColumnRows, values: Int32Array): Buffer {
  const head = Buffer.concat(levels);
  growPage(0, head.length);
  let size = head.copy(page.bytes);
  for (let from = 0; from < values.length; from += BLOCK) {
    const to = Math.min(values.length, from + BLOCK);
    const bytes = source.measure(values, from, to);
    growPage(size, bytes);
    (bytes > (to - from) * SHORT_VALUE_BYTES ? copyLongValues : copyShortValues)(
      source,
      values,
      from,
      to,
      size,
    );
    size += bytes;
  }
  return page.bytes.subarray(0, size);
}

function growPage(size: number, further: number): void {
  if (size + further + SLACK <= page.bytes.length) return;
  const bytes = Buffer.allocUnsafe(2 * (size + further) + SLACK);
  page.bytes.copy(bytes, 0, 0, size);
  page = { bytes, view: viewOf(bytes) };
}

function copyShortValues(
  { view, entries, width }: ColumnRows,
  values: Int32Array,
  from: number,
  to: number,
  start: number,
): void {
  const target = page.view;
  for (let i = from, at = start; i < to; i++) {
    const value = values[i]!;
    const offset = value >= 0 ? value : entries[~value]!;
    const length = width || 4 + view.getInt32(offset, true);
    copyValue(view, offset, length, target, at);
    at += length;
  }
}

function copyLongValues(
  source: ColumnRows,
  values: Int32Array,
  from: number,
  to: number,
  start: number,
): void {
  for (let i = from, at = start; i < to; i++) {
    const offset = source.offsetOf(values[i]!);
    at += source.heap.copy(page.bytes, at, offset, offset + source.lengthAt(offset));
  }
}
