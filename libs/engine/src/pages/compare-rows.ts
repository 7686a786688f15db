import { withRoom, type ColumnRows } from './column-rows.ts';
import { isSameValue } from './value-bytes.ts';

/** No value refers to this, since no heap is so large. */
const NO_VALUE = 2 ** 30 - 1;

let matches = new Int32Array(0);
let slots = new Int32Array(0);

/**
 * Whether `found` has exactly these rows of `source`, in this order: the same nulls and nesting, and the same
 * bytes in each value.
 */
export function hasSameRows(source: ColumnRows, rows: Int32Array, found: ColumnRows): boolean {
  if (found.rowCount !== rows.length) return false;
  const isFlat = source.leaf.maxRepetition === 0;
  const expected = isFlat ? rows : (slots = withRoom(slots, found.slotCount)).subarray(0, found.slotCount);
  if (!isFlat && listSlots(source, rows, expected) !== expected.length) return false;
  const first = isFlat ? source.firstRow : 0;
  if (!areWithin(expected, first, first + source.slotCount)) return false;
  if (!isFlat && !hasSameLevels(source.repetitions, expected, first, found.repetitions)) return false;
  const hasNulls = source.nullCount + found.nullCount > 0;
  if (hasNulls && !hasSameLevels(source.definitions, expected, first, found.definitions)) return false;
  if (found.entryCount === 0) return hasSamePlainValues(source, expected, first, found);
  matches = withRoom(matches, found.entryCount).fill(NO_VALUE, 0, found.entryCount);
  return hasSameEntries(source, expected, first, found, matches);
}

/** Returns how many slots the rows have. */
function listSlots({ firstRow, rowStarts }: ColumnRows, rows: Int32Array, out: Int32Array): number {
  let count = 0;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]! - firstRow;
    for (let slot = rowStarts[row]!, end = rowStarts[row + 1]!; slot < end; slot++) out[count++] = slot;
  }
  return count;
}

function areWithin(numbers: Int32Array, from: number, to: number): boolean {
  for (let i = 0; i < numbers.length; i++) if (numbers[i]! < from || numbers[i]! >= to) return false;
  return true;
}

function hasSameLevels(levels: Uint8Array, slots: Int32Array, first: number, found: Uint8Array): boolean {
  for (let i = 0; i < slots.length; i++) if (levels[slots[i]! - first] !== found[i]) return false;
  return true;
}

function hasSamePlainValues(source: ColumnRows, slots: Int32Array, first: number, found: ColumnRows): boolean {
  const { values, entries, view, width } = source;
  const { definitions, values: foundValues, view: foundView } = found;
  const { maxDefinition } = source.leaf;
  for (let i = 0; i < slots.length; i++) {
    if (definitions[i] !== maxDefinition) continue;
    const value = values[slots[i]! - first]!;
    const offset = value >= 0 ? value : entries[~value]!;
    const length = width || 4 + view.getInt32(offset, true);
    if (!isSameValue(view, offset, foundView, foundValues[i]!, length)) return false;
  }
  return true;
}

/** `matched` remembers, for each entry of the found dictionary, the source's value that it was last seen to equal. */
function hasSameEntries(
  source: ColumnRows,
  slots: Int32Array,
  first: number,
  found: ColumnRows,
  matched: Int32Array,
): boolean {
  const { values } = source;
  const { definitions, values: foundValues } = found;
  const { maxDefinition } = source.leaf;
  for (let i = 0; i < slots.length; i++) {
    const value = values[slots[i]! - first]!;
    const entry = ~foundValues[i]!;
    if (definitions[i] !== maxDefinition || matched[entry] === value) continue;
    const offset = source.offsetOf(value);
    if (!isSameValue(source.view, offset, found.view, found.offsetOf(~entry), source.lengthAt(offset))) return false;
    matched[entry] = value;
  }
  return true;
}
