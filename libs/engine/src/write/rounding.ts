import type { DataType } from '@laketender/table-format/avro/table-schema';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { MAX_EXACT_WHOLE } from '@laketender/table-format/record/record-encoder';
import { ELEMENT, mappedList, member } from '../duckdb/sql.ts';

// A column's path has dots between the names of nested fields. The items of a list or a map have the same
// path as the list or map.

/** The paths of the columns that hold longs in `before`, and doubles in `after`. */
export function longsMadeDoubles(before: TypedColumn[], after: TypedColumn[], prefix = ''): string[] {
  return before.flatMap(({ name, type }) => {
    const field = after[positionOfColumn(after, name)];
    if (!field) return [];
    const old = itemTypeOf(type);
    const now = itemTypeOf(field.type);
    if (old.kind === 'record' && now.kind === 'record')
      return longsMadeDoubles(old.fields, now.fields, `${prefix}${name}.`);
    return old.kind === 'long' && now.kind === 'double' ? [prefix + name] : [];
  });
}

/**
 * Returns SQL conditions, one of which is true if the value at `path` has, at one of `paths`, a long that a
 * double would round.
 */
export function isRoundedIn(value: string, type: DataType, path: string, paths: string[]): string[] {
  const inAny = (list: string, item: DataType): string[] =>
    isRoundedIn(ELEMENT, item, path, paths).map(
      (condition) => `list_bool_or(${mappedList(list, condition)})`,
    );
  switch (type.kind) {
    case 'record':
      return type.fields.flatMap((field, i) =>
        isRoundedIn(member(value, i), field.type, `${path}.${field.name}`, paths),
      );
    case 'array':
      return inAny(value, type.element.type);
    case 'map':
      return inAny(`map_values(${value})`, type.value.type);
    default:
      return type.kind === 'long' && paths.includes(path)
        ? [`(${value} NOT BETWEEN -${MAX_EXACT_WHOLE} AND ${MAX_EXACT_WHOLE})`]
        : [];
  }
}

function itemTypeOf(type: DataType): DataType {
  if (type.kind === 'array') return itemTypeOf(type.element.type);
  return type.kind === 'map' ? itemTypeOf(type.value.type) : type;
}
