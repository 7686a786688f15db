import { createHash, randomUUID } from 'node:crypto';
import * as format from '@laketender/table-format';
import type { DataType, Field, FileSlice, Primitive } from '@laketender/table-format';
import { columnName, member } from '../duckdb/sql.ts';
import type { TableShape } from '../merge/table-shape.ts';

export interface SortOrder {
  layout: 'linear' | 'zorder';
  /** Empty if rows keep their order. */
  columns: SortColumn[];
  /** The clusterings in this order whose file ids do not say so, since Hudi's own code chose them. */
  sortedAt?: ReadonlySet<string>;
}

export interface SortColumn {
  /** As the schema spells it. */
  path: string[];
  type: Primitive;
  /** SQL over the table's columns by position. */
  value: string;
}

const MAX_Z_ORDER_COLUMNS = 8;

/** A name is a column, or a dotted path into structs. As in Spark, letter case counts only where it has to. */
export function sortOrderOf(shape: TableShape, names: string[], layout: SortOrder['layout']): SortOrder {
  const refuse = (cause: string): never => {
    throw new format.RefusedError(`${shape.table.storage.location}: ${cause}`);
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
    return format.isPrimitive(type)
      ? { path, type, value }
      : refuse(`the ${type.kind} column ${name} has no order.`);
  });
  return { layout: columns.length > 1 ? layout : 'linear', columns };
}

/** A UUID, as the record index needs. Its end tells later runs how the first file was sorted, without a read. */
export function newFileId(order: SortOrder, instant: string): string {
  // A leading letter keeps it from looking like a bucket's.
  return `c${randomUUID().slice(1, 28)}${signatureOf(order, instant)}-0`;
}

/** A compaction or an update gives the group a file of another instant, which need not be in order. */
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
