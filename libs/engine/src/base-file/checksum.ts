import { isPrimitive, type DataType, type Field } from '@laketender/table-format/avro/table-schema';
import { ELEMENT, mappedList, member } from '../duckdb/sql.ts';

export interface RowSummary {
  rows: number;
  /** The sum of the rows' 64-bit hashes, in hexadecimal, so it does not depend on their order. */
  checksum: string;
}

/** SQL for a hash of a row's key and values. The file name is left out, so a row hashes alike in any file. */
export function rowHash(fields: Field[], values: string[]): string {
  const outlines = fields.flatMap(({ type }, i) => structureOf(values[i]!, type));
  return `hash(${[...values.filter((_, i) => fields[i]?.name !== '_hoodie_file_name'), ...outlines].join(', ')})`;
}

export function checksumOf(sum: bigint): string {
  return BigInt.asUintN(64, sum).toString(16).padStart(16, '0');
}

export function sumOfRows(parts: RowSummary[]): RowSummary {
  return {
    rows: parts.reduce((sum, { rows }) => sum + rows, 0),
    checksum: checksumOf(parts.reduce((sum, { checksum }) => sum + BigInt(`0x${checksum}`), 0n)),
  };
}

/**
 * DuckDB hashes null, an empty list and a struct of nulls alike, so a nested value's structure (list lengths,
 * and which structs are null) is hashed as well.
 */
function structureOf(value: string, type: DataType): string[] {
  if (isPrimitive(type)) return [];
  if (type.kind === 'record') {
    return [
      `${value} IS NULL`,
      ...type.fields.flatMap((field, i) => structureOf(member(value, i), field.type)),
    ];
  }
  const [list, item] = type.kind === 'array' ? [value, type.element] : [`map_values(${value})`, type.value];
  const inner = structureOf(ELEMENT, item.type);
  return [`len(${list})`, ...(inner.length > 0 ? [mappedList(list, `hash(${inner.join(', ')})`)] : [])];
}
