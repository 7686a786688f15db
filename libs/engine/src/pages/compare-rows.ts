import { BLOCK, withRoom, type ColumnRows } from './column-rows.ts';
import { isSameValue } from '../parquet/value-bytes.ts';

const scratch = {
  slots: new Int32Array(0),
  expected: new Int32Array(0),
  actual: new Int32Array(0),
  matches: new Int32Array(0),
};

/**
 * Whether `found` has exactly these rows of `source`, in this order: the same nulls and nesting, and the same
 * bytes in each value. It shares no step with the code that has picked and encoded them.
 */
export function hasSameRows(source: ColumnRows, rows: Int32Array, found: ColumnRows): boolean {
  const { slotCount } = found;
  if (found.rowCount !== rows.length) return false;
  const isFlat = source.leaf.maxRepetition === 0;
  const slots = isFlat ? rows : (scratch.slots = withRoom(scratch.slots, slotCount)).subarray(0, slotCount);
  const first = isFlat ? source.firstRow : 0;
  if (!isFlat && listSlots(source, rows, slots) !== slotCount) return false;
  if (!isFlat && !hasSameLevels(source.repetitions, slots, first, found.repetitions)) return false;
  const hasNulls = source.nullCount + found.nullCount > 0;
  if (hasNulls && !hasSameLevels(source.definitions, slots, first, found.definitions)) return false;

  const expected = (scratch.expected = withRoom(scratch.expected, slotCount));
  if (!listValues(source, slots, first, expected)) return false;
  const actual = hasNulls ? (scratch.actual = withRoom(scratch.actual, slotCount)) : found.values;
  const count = hasNulls ? dropNulls(found, expected, actual) : slotCount;
  if (found.entryCount > 0) {
    scratch.matches = withRoom(scratch.matches, source.entryCount).fill(0, 0, source.entryCount);
    return hasSameEntries(source, expected, found, actual, count, scratch.matches);
  }
  const isScattered = source.rowCount > 2 * rows.length;
  for (let from = 0; from < count; from += BLOCK) {
    const to = Math.min(count, from + BLOCK);
    if (isScattered) source.measure(expected, from, to);
    if (!hasSamePlainValues(source, expected, found.view, actual, from, to)) return false;
  }
  return true;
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

function hasSameLevels(levels: Uint8Array, slots: Int32Array, first: number, found: Uint8Array): boolean {
  for (let i = 0; i < slots.length; i++) if (levels[slots[i]! - first] !== found[i]) return false;
  return true;
}

/** Returns false if a slot is not among the source's. */
function listValues(
  { values, slotCount, stride }: ColumnRows,
  slots: Int32Array,
  first: number,
  out: Int32Array,
): boolean {
  for (let i = 0; i < slots.length; i++) {
    const slot = slots[i]! - first;
    if (slot < 0 || slot >= slotCount) return false;
    out[i] = stride > 0 ? slot * stride : values[slot]!;
  }
  return true;
}

/** Leaves only the slots with a value in `expected`, lists theirs in `actual`, and returns their number. */
function dropNulls(
  { definitions, values, slotCount, leaf }: ColumnRows,
  expected: Int32Array,
  actual: Int32Array,
): number {
  const { maxDefinition } = leaf;
  let count = 0;
  for (let slot = 0; slot < slotCount; slot++) {
    expected[count] = expected[slot]!;
    actual[count] = values[slot]!;
    count += +(definitions[slot] === maxDefinition);
  }
  return count;
}

function hasSamePlainValues(
  { view, entries, width }: ColumnRows,
  expected: Int32Array,
  found: DataView,
  actual: Int32Array,
  from: number,
  to: number,
): boolean {
  for (let i = from; i < to; i++) {
    const value = expected[i]!;
    const offset = value >= 0 ? value : entries[~value]!;
    if (!isSameValue(view, offset, found, actual[i]!, width || 4 + view.getInt32(offset, true))) return false;
  }
  return true;
}

/** `matches` remembers, for each entry of the source's dictionaries, the found value that it was seen to equal. */
function hasSameEntries(
  source: ColumnRows,
  expected: Int32Array,
  found: ColumnRows,
  actual: Int32Array,
  count: number,
  matches: Int32Array,
): boolean {
  for (let i = 0; i < count; i++) {
    const value = expected[i]!;
    const entry = actual[i]!;
    if (entry >= 0) return false;
    if (value < 0 && matches[~value] === entry) continue;
    const offset = source.offsetOf(value);
    if (!isSameValue(source.view, offset, found.view, found.offsetOf(entry), source.lengthAt(offset)))
      return false;
    if (value < 0) matches[~value] = entry;
  }
  return true;
}
