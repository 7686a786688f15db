import { createHash } from 'node:crypto';
import { RefusedError } from '@laketender/common/errors';
import {
  isPrimitive,
  type DataType,
  type Field,
  type Primitive,
} from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { columnName, member } from '../duckdb/sql.ts';
import type { TableShape } from '../merge/table-shape.ts';

export interface SortOrder {
  layout: 'linear' | 'zorder';
  /** Empty if rows keep their order. */
  columns: SortColumn[];
  /** The times of clusterings in this sort order whose file ids do not show it, since Hudi chose the ids. */
  sortedAt?: ReadonlySet<string>;
}

export interface SortColumn {
  /** The column's path, as the schema spells it. */
  path: string[];
  type: Primitive;
  /** A SQL expression for the column's value, over the table's columns by position. */
  value: string;
}

const MAX_Z_ORDER_COLUMNS = 8;

/**
 * Resolves sort columns. A name is a column, or a dotted path into structs. As in Spark, letter case matters
 * only between names that differ in nothing else.
 */
export function sortOrderOf(shape: TableShape, names: string[], layout: SortOrder['layout']): SortOrder {
  const refuse = (cause: string): never => {
    throw new RefusedError(`${shape.table.storage.location}: ${cause}`);
  };
  if (layout === 'zorder' && names.length > MAX_Z_ORDER_COLUMNS)
    refuse(`a Z-order takes at most ${MAX_Z_ORDER_COLUMNS} columns.`);
  const columns = names.map((name) => {
    const path: string[] = [];
    let type: DataType = { kind: 'record', fields: shape.schema.fields };
    let value = '';
    for (const part of name.split('.')) {
      const fields: Field[] = type.kind === 'record' ? type.fields : [];
      const field =
        fields.find((each) => each.name === part) ??
        fields.find((each) => each.name.toLowerCase() === part.toLowerCase()) ??
        refuse(`there is no column ${JSON.stringify(name)} to sort by. ${choicesOf(shape)}`);
      value = path.length === 0 ? columnName(fields.indexOf(field)) : member(value, fields.indexOf(field));
      path.push(field.name);
      type = field.type;
    }
    return isPrimitive(type)
      ? { path, type, value }
      : refuse(`the ${type.kind} column ${name} has no order.`);
  });
  return { layout: columns.length > 1 ? layout : 'linear', columns };
}

/**
 * Returns a file id in UUID form, which the record index needs. It ends in a hash of the sort order and the
 * instant, so later runs can tell how the group's first file was sorted without reading it.
 */
export function newFileId(order: SortOrder, instant: string, uuid: string): string {
  // The leading letter keeps the id from looking like a bucket's file id.
  return `c${uuid.slice(1, 28)}${signatureOf(order, instant)}-0`;
}

/**
 * Whether a slice is known to be in this order. After a compaction or an update, the group's base file is
 * from another instant, and may be out of order.
 */
export function isSorted({ fileId, baseInstant }: FileSlice, order: SortOrder): boolean {
  if (order.sortedAt?.has(baseInstant)) return true;
  return order.columns.length === 0 || fileId.endsWith(`${signatureOf(order, baseInstant)}-0`);
}

function signatureOf({ layout, columns }: SortOrder, instant: string): string {
  const described = JSON.stringify([instant, layout, columns.map(({ path }) => path)]);
  return createHash('sha256').update(described).digest('hex').slice(0, 8);
}

function choicesOf({ schema }: TableShape): string {
  const names = schema.fields.map(({ name }) => name).filter((name) => !name.startsWith('_hoodie_'));
  return `The table has ${names.slice(0, 30).join(', ')}${names.length > 30 ? ' and more' : ''}.`;
}
