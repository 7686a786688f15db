import { RefusedError } from '@laketender/common/errors';
import { identifier, sqlType, text } from '@laketender/engine/duckdb/sql';
import { dataTypeOf } from '@laketender/engine/duckdb/types';
import { isMetaField, type DataType, type TableSchema } from '@laketender/table-format/avro/table-schema';
import type { TableConfig } from '@laketender/table-format/properties/table-config';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { columnNameOf, positionOfColumn } from '@laketender/table-format/record/column-types';
import { emptySchema, evolveSchema } from '@laketender/table-format/record/schema-evolution';
import { QueryError } from '../sql/query-error.ts';
import type { SqlColumn } from '../sql/sandbox.ts';

/** A column of the result, with the name and type that it has in the derived table. */
export interface TargetColumn extends TypedColumn {
  position: number;
}

/** Maps a result's columns to the derived table's. Hudi's meta columns are left out, since the table has its own. */
export function targetColumnsOf(columns: Pick<SqlColumn, 'name' | 'type'>[]): TargetColumn[] {
  const found = columns.flatMap(({ name, type }, position): TargetColumn[] => {
    const refuse = (): never => {
      throw new QueryError(
        'invalid',
        `A Hudi table cannot hold ${name}, which is of the type ${String(type)}. Cast it.`,
      );
    };
    const isMeta = isMetaField(name.toLowerCase().replace(/_\d+$/, ''));
    return isMeta ? [] : [{ name: columnNameOf(name), type: dataTypeOf(type, refuse), position }];
  });
  const names = found.map(({ name }) => name.toLowerCase());
  const twice = names.find((name, i) => names.indexOf(name) < i);
  if (twice !== undefined)
    throw new QueryError('invalid', `Two columns of the result are named ${twice}. Give each an alias.`);
  return found;
}

/** Refuses a column that the table has with another type, unless one of the two widens to the other. */
export function checkFit(columns: TypedColumn[], stored: TableSchema, { features }: TableConfig): void {
  const rules = { widensDecimals: features.columns.widensDecimals, pinned: [] };
  const grown = evolveSchema(stored, columns, rules).fields;
  for (const column of columns) {
    const field = grown[positionOfColumn(grown, column.name)]!;
    const own = evolveSchema(emptySchema('own'), [column], rules);
    const widened = evolveSchema(own, [field], { ...rules, widensDecimals: true }).fields[0]!;
    if (sqlType(widened.type) !== sqlType(field.type))
      throw new RefusedError(
        `The table has ${field.name} as ${sqlType(field.type)}, and the SQL now gives ${sqlType(column.type)}. Cast it, or give it another name.`,
      );
  }
}

/**
 * Finds a key column by the user's name for it. Refuses a column whose type cannot be a record key, or, with
 * `isPartition`, a partition field.
 */
export function keyColumnOf(columns: TypedColumn[], name: string, isPartition = false): TypedColumn {
  const column = columns[positionOfColumn(columns, name)];
  if (!column)
    throw new QueryError(
      'invalid',
      `The result has no column ${name}. It has ${columns.map((each) => each.name).join(', ')}.`,
    );
  const kinds = [
    'string',
    'int',
    'long',
    'boolean',
    'date',
    ...(isPartition ? [] : ['timestamp', 'decimal', 'float', 'double']),
  ];
  if (!kinds.includes(column.type.kind))
    throw new QueryError(
      'invalid',
      `The ${column.type.kind} column ${name} cannot be a ${isPartition ? 'partition' : 'key'}.`,
    );
  return column;
}

/**
 * SQL for a row's record key, as Hudi's key generators write it. A group's key can also be null or a
 * timestamp: a null is written as inside a complex key, and a timestamp in microseconds.
 */
export function recordKeyOf(key: TypedColumn[], namesItsField: boolean): string {
  const textOf = (name: string, { kind }: DataType): string => {
    const value = `CAST(${kind === 'timestamp' ? `epoch_us(${identifier(name)})` : identifier(name)} AS VARCHAR)`;
    return `CASE ${value} WHEN '' THEN '__empty__' ELSE coalesce(${value}, '__null__') END`;
  };
  if (key.length === 1 && !namesItsField) return textOf(key[0]!.name, key[0]!.type);
  return `concat_ws(',', ${key.map(({ name, type }) => `${text(`${name}:`)} || ${textOf(name, type)}`).join(', ')})`;
}
