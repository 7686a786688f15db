import type { DataType } from '@laketender/table-format/avro/table-schema';
import { columnName, sqlType, timestampOf } from '../duckdb/sql.ts';
import { VALUE_COLUMNS, wrapperNumber, type Wrapper } from './delete-decoder.ts';

// SQL for the ordering values in a scan of staged deletes.

/**
 * SQL for whether a delete has Hudi's default ordering value, the int 0. A value that is not of the ordering
 * field's type counts as the default too.
 */
export function hasDefaultOrdering([first, ...others]: DataType[]): string {
  if (!first) return 'true';
  const isAlone = others.length > 0 ? ` AND ${stagedValue(1, 'wrapper')} IS NULL` : '';
  return `${deleteValue(first, 0)} IS NULL OR (${isWrapper(0, 'Int')} AND ${stagedValue(0, 'whole')} = 0${isAlone})`;
}

export function stagedValue(field: number, column: (typeof VALUE_COLUMNS)[number]): string {
  return `scanned.${columnName(1 + field * VALUE_COLUMNS.length + VALUE_COLUMNS.indexOf(column))}`;
}

function isWrapper(field: number, wrapper: Wrapper): string {
  return `${stagedValue(field, 'wrapper')} = ${wrapperNumber(wrapper)}`;
}

/** SQL for a delete's ordering value in the type of its field, or null if it cannot be read as that type. */
export function deleteValue(type: DataType, field: number): string {
  const whole = stagedValue(field, 'whole');
  const cast = (value: string): string => `TRY_CAST(${value} AS ${sqlType(type)})`;
  switch (type.kind) {
    case 'float':
    case 'double':
      return cast(`coalesce(${stagedValue(field, 'real')}, ${whole})`);
    case 'string':
    case 'enum':
      return `decode(${stagedValue(field, 'bytes')})`;
    case 'bytes':
    case 'fixed':
      return stagedValue(field, 'bytes');
    case 'decimal':
      return cast(stagedValue(field, 'decimal'));
    case 'date':
      return `(DATE '1970-01-01' + TRY_CAST(${whole} AS INTEGER))`;
    case 'time':
      return cast(`make_timestamp(${whole} * ${type.unit === 'millis' ? 1000 : 1})`);
    case 'timestamp':
      return cast(
        `CASE WHEN ${isWrapper(field, 'TimestampMicros')} THEN make_timestamp(${whole}) ELSE ${timestampOf(whole, type)} END`,
      );
    default:
      return cast(whole);
  }
}
