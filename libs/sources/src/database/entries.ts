import { createHash } from 'node:crypto';
import {
  quoted,
  type InputRow,
  type RowChange,
  type TypedColumn,
} from '@laketender/table-format/record/change';
import { jsonText } from '@laketender/table-format/record/json';
import type { Entry } from '../stream.ts';
import type { TableCopy } from './table-copy.ts';

/** Builds an entry whose payload, as a dead letter would store it, is a change event in Debezium's format. */
export function entryOf(place: () => string, columns: TypedColumn[], changes: RowChange[]): Entry {
  return {
    get place() {
      return place();
    },
    decode: () => ({ changes, columns }),
    payload: () => Buffer.from(jsonText(eventOf(changes))),
  };
}

export function copiedEntry(
  copy: TableCopy,
  row: InputRow,
  changes: RowChange[] = [{ op: 'upsert', row }],
): Entry {
  return entryOf(() => placeOfKey(copy.keyOf(row)), copy.table.columns, changes);
}

function eventOf(changes: RowChange[]): InputRow {
  const change = changes.at(-1)!;
  if (change.op === 'delete') return { op: 'd', before: change.row };
  return change.before
    ? { op: 'u', before: change.before, after: change.row }
    : { op: 'c', after: change.row };
}

function placeOfKey(key: unknown[]): string {
  const text = key.join(', ');
  return `the copied row ${quoted(text)}${text.length > 60 ? ` ${createHash('md5').update(text).digest('hex')}` : ''}`;
}
