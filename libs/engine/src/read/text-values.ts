import { isPrimitive, type DataType, type Primitive } from '@laketender/table-format/avro/table-schema';
import { mapPrimitives, text } from '../duckdb/sql.ts';

/** A value as JSON text. Decimals are strings, so that no reader rounds them. */
export function jsonOf(value: string, type: DataType): string {
  return `coalesce(CAST(to_json(${mapPrimitives(value, type, jsonValue)}) AS VARCHAR), 'null')`;
}

/** The text of a JSON object, from each member's name and JSON text. */
export function jsonObjectOf(members: [name: string, json: string][]): string {
  const parts = members.flatMap(([name, json], i) => [
    text(`${i === 0 ? '{' : ','}${JSON.stringify(name)}:`),
    json,
  ]);
  return `concat(${parts.join(', ')}, '}')`;
}

/** A value as the text of a cell; nested values as JSON. Null stays null. */
export function cellOf(value: string, type: DataType): string {
  if (isPrimitive(type)) return `CAST(${textValue(value, type)} AS VARCHAR)`;
  return `CASE WHEN ${value} IS NOT NULL THEN ${jsonOf(value, type)} END`;
}

function jsonValue(value: string, type: Primitive): string {
  if (type.kind !== 'float' && type.kind !== 'double') return textValue(value, type);
  // JSON has no NaN or infinity, so those are strings.
  const digits = textValue(value, type);
  return `CASE WHEN isfinite(${value}) THEN CAST(${digits} AS JSON) ELSE to_json(${digits}) END`;
}

function textValue(value: string, type: Primitive): string {
  const plain = `CAST(${value} AS VARCHAR)`;
  switch (type.kind) {
    case 'float':
    case 'double':
      return `CASE WHEN isnan(${value}) THEN 'NaN' ELSE replace(${plain}, 'inf', 'Infinity') END`;
    case 'decimal':
      // DuckDB leaves out the zero of a decimal that has no room for whole digits.
      return type.precision === type.scale ? `replace(${plain}, '.', '0.')` : plain;
    case 'bytes':
    case 'fixed':
      return `base64(${value})`;
    case 'date':
      return `strftime(${value}, '%Y-%m-%d')`;
    case 'time':
      return plain;
    case 'timestamp':
      return `strftime(CAST(${value} AS TIMESTAMP), '%Y-%m-%dT%H:%M:%S.%f${type.utc ? 'Z' : ''}')`;
    default:
      return value;
  }
}
