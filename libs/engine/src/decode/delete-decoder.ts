import type { Field } from '@laketender/table-format/avro/table-schema';
import { ORDERING_WRAPPERS, type DeleteList } from '@laketender/table-format/log/delete-block';
import { AvroCursor } from './avro-cursor.ts';
import type { ColumnBuffer } from './column-buffer.ts';
import { stagedField } from './staging-file.ts';

/** The Java classes in which a delete carries its ordering value. Only Kryo's deletes have the last. */
export const WRAPPERS = [...ORDERING_WRAPPERS.map(([name]) => name), 'Utf8'] as const;
export type Wrapper = (typeof WRAPPERS)[number];

/** The columns of one ordering value: its wrapper's number, and the value in the column that suits it. */
export const VALUE_COLUMNS = ['wrapper', 'whole', 'real', 'bytes', 'decimal'] as const;

/** The union branch after the plain wrappers. It is an array of values, or, inside that array, a date. */
const LAST_BRANCH = ORDERING_WRAPPERS.length + 1;

export function wrapperNumber(wrapper: Wrapper): number {
  return WRAPPERS.indexOf(wrapper) + 1;
}

/** The staged form of deletes: the key, then `VALUE_COLUMNS` for each ordering field. */
export function deleteFields(orderingFields: number): Field[] {
  const value = [
    stagedField({ kind: 'int' }, true),
    stagedField({ kind: 'long' }, true),
    stagedField({ kind: 'double' }, true),
    stagedField({ kind: 'bytes' }, true),
    stagedField({ kind: 'decimal', precision: 38, scale: 15, size: null }, true),
  ];
  return [
    stagedField({ kind: 'string' }, false),
    ...Array.from({ length: orderingFields }, () => value).flat(),
  ];
}

/** Decodes a delete block's list into the columns of `deleteFields`, and calls `endRow` after each delete. */
export function decodeDeletes(list: DeleteList, [key, ...rest]: ColumnBuffer[], endRow: () => void): void {
  const cursor = new AvroCursor(list.bytes);
  const values: ColumnBuffer[][] = [];
  for (let at = 0; at < rest.length; at += VALUE_COLUMNS.length)
    values.push(rest.slice(at, at + VALUE_COLUMNS.length));
  for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
    for (; count > 0; count--) {
      if (cursor.int() !== 1) throw new Error('a delete has no key');
      key!.level(0, 0);
      key!.byteArray(cursor);
      if (cursor.int() === 1) cursor.take(cursor.int());
      const read = decodeOrdering(cursor, values, list.hasUtf8);
      for (let i = read; i < values.length; i++) decodeValue(cursor, 0, values[i]);
      endRow();
    }
  }
  if (cursor.at !== cursor.end) throw new Error('bytes follow the last delete');
}

/** Decodes a delete's ordering values, and returns how many it carries. */
function decodeOrdering(cursor: AvroCursor, values: ColumnBuffer[][], hasUtf8: boolean): number {
  const branch = cursor.int();
  if (branch !== LAST_BRANCH) {
    const isUtf8 = hasUtf8 && branch === wrapperNumber('String');
    decodeValue(cursor, branch, values[0], isUtf8 ? wrapperNumber('Utf8') : branch);
    return 1;
  }
  let read = 0;
  if (cursor.int() === 0) return read;
  for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
    for (; count > 0; count--) {
      const inner = cursor.int();
      decodeValue(cursor, inner === LAST_BRANCH ? wrapperNumber('Date') : inner, values[read++]);
    }
  }
  return read;
}

/** Decodes one ordering value into `columns`, or skips it if `columns` is undefined. */
function decodeValue(
  cursor: AvroCursor,
  branch: number,
  columns: ColumnBuffer[] | undefined,
  stagedWrapper = branch,
): void {
  const wrapper = ORDERING_WRAPPERS[branch - 1];
  if (!wrapper && branch !== 0) throw new Error('a delete has an unknown type of ordering value');
  const type = wrapper?.[1];
  const used = !wrapper
    ? -1
    : wrapper[0] === 'Decimal'
      ? 4
      : type === 'bytes' || type === 'string'
        ? 3
        : type === 'float' || type === 'double'
          ? 2
          : 1;
  columns?.forEach((column, i) => column.level(Number(i === used || (i === 0 && used > 0)), 0));
  if (used < 0) return;
  columns?.[0]?.int32(stagedWrapper);
  const target = columns?.[used];
  if (used === 1) {
    cursor.long();
    // A boolean's one byte, read as a long, is 0 or -1.
    target?.int64(cursor.low, cursor.high);
  } else if (used === 2) {
    const { view } = cursor;
    const value =
      type === 'float' ? view.getFloat32(cursor.take(4), true) : view.getFloat64(cursor.take(8), true);
    target?.double(value);
  } else if (target) {
    target.byteArray(cursor);
  } else {
    cursor.take(cursor.int());
  }
}
