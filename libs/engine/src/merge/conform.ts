import { UnsupportedError } from '@laketender/common/errors';
import type { DataType, Field } from '@laketender/table-format/avro/table-schema';
import type { CalendarMark } from '@laketender/table-format/parquet/calendar';
import * as sql from '../duckdb/sql.ts';
import { timestampOf } from '../duckdb/sql.ts';
import { gregorianOf } from './julian.ts';

export interface Source {
  /** The file's name, for error messages. */
  file: string;
  fields: Field[];
  isParquet: boolean;
  /**
   * Which code widens this file's values: Hudi's own, Avro's reader where that can, or Spark for nested
   * values.
   */
  widenedBy: 'hudi' | 'avro' | 'spark';
  /** The calendar mark of a Parquet file that Spark wrote. */
  calendar?: CalendarMark | null;
}

/**
 * Returns, for each of the table's fields, SQL for its value in a positional scan of a file with an older
 * schema; undefined where the file lacks the field. Refuses a change of type that Hudi does not make.
 */
export function conformColumns(source: Source, target: Field[]): (string | undefined)[] {
  const columnsBy = (conformer: Conformer): (string | undefined)[] =>
    target.map((field) => {
      const position = positionOf(field.name, source.fields);
      const from = source.fields[position];
      return from && conformer.convert(sql.columnName(position), from.type, field.type, field.name);
    });
  const conformer = new Conformer(source);
  const columns = columnsBy(conformer);
  return conformer.makesText && source.widenedBy === 'avro'
    ? columnsBy(new Conformer({ ...source, widenedBy: 'hudi' }))
    : columns;
}

/**
 * SQL for the value of a field that a file lacks. Only Avro's own reader applies a nullable field's default.
 */
export function missingValue(source: Source, field: Field, path = field.name): string {
  const value = source.isParquet && field.nullable ? null : (field.default ?? null);
  const literal = value === null ? (field.nullable ? 'NULL' : undefined) : defaultLiteral(field);
  if (literal !== undefined) return `CAST(${literal} AS ${sql.sqlType(field.type)})`;
  throw new UnsupportedError(
    `${source.file} lacks the column ${path}, for which the table has no default that we support.`,
  );
}

/**
 * The position of the file's column that `value`, a result of the two functions above, takes as it is. Null if
 * it is always null, and undefined if it converts or makes up values.
 */
export function unchangedPositionOf(value: string, field: Field, fields: Field[]): number | null | undefined {
  const position = positionOf(field.name, fields);
  const stored = position < 0 ? 'NULL' : sql.columnName(position);
  if (value !== `CAST(${stored} AS ${sql.sqlType(field.type)})`) return undefined;
  return position < 0 ? null : position;
}

/** A field's default as SQL, if it has one of a simple type. */
export function defaultLiteral({ type, default: value }: Field): string | undefined {
  if (typeof value === 'string' && (type.kind === 'string' || type.kind === 'enum')) return sql.text(value);
  if (typeof value === 'boolean' && type.kind === 'boolean') return String(value);
  const isNumber =
    type.kind === 'float' || type.kind === 'double' || (Number.isSafeInteger(value) && isWhole(type));
  return typeof value === 'number' && isNumber ? `CAST('${value}' AS ${sql.sqlType(type)})` : undefined;
}

/** Spark matches names whatever their case. */
function positionOf(name: string, fields: Field[]): number {
  const exact = fields.findIndex((field) => field.name === name);
  return exact >= 0 ? exact : fields.findIndex((field) => field.name.toLowerCase() === name.toLowerCase());
}

function isWhole(type: DataType): boolean {
  return type.kind === 'int' || type.kind === 'long';
}

class Conformer {
  /** Whether some value becomes a string, which Avro's reader cannot do. */
  makesText = false;
  /**
   * Whether the current column's floats are widened bit for bit. Avro and Spark widen the float 0.1 to
   * 0.10000000149011612, and Hudi's own code widens it to 0.1.
   */
  private keepsFloatBits = false;
  private readonly source: Source;

  constructor(source: Source) {
    this.source = source;
  }

  convert(value: string, from: DataType, to: DataType, path: string): string {
    const { widenedBy } = this.source;
    this.keepsFloatBits = widenedBy === 'avro' || (widenedBy === 'spark' && from.kind !== 'float');
    return `CAST(${this.reshape(value, from, to, path)} AS ${sql.sqlType(to)})`;
  }

  /** Returns `value` unchanged where a plain cast does all that is needed. */
  private reshape(value: string, from: DataType, to: DataType, path: string): string {
    if (from.kind === 'record' && to.kind === 'record') {
      return this.reshapeRecord(value, from.fields, to.fields, path, (position) =>
        sql.member(value, position),
      );
    }
    if (from.kind === 'array' && to.kind === 'array') {
      const element = this.reshapeElement(from, to.element.type, path);
      return element === sql.ELEMENT ? value : sql.mappedList(value, element);
    }
    if (from.kind === 'map' && to.kind === 'map') {
      const mapped = this.reshape(sql.MAP_VALUE, from.value.type, to.value.type, path);
      return mapped === sql.MAP_VALUE ? value : sql.mappedValues(value, mapped);
    }
    const { calendar, file } = this.source;
    const widened = this.widen(calendar ? gregorianOf(value, from, to, calendar, file) : value, from, to);
    if (widened !== undefined) return widened;
    throw new UnsupportedError(
      `${this.source.file}: the column ${path} is ${describe(from)} here and ${describe(to)} in the table's schema. ` +
        'That change of type is not supported.',
    );
  }

  private reshapeElement(list: Extract<DataType, { kind: 'array' }>, to: DataType, path: string): string {
    const from = list.element.type;
    // DuckDB reads a two-level list of records with one field as a list of that field.
    const only = list.twoLevel && from.kind === 'record' && from.fields.length === 1 && from.fields[0];
    if (!only) return this.reshape(sql.ELEMENT, from, to, path);
    // Flink on Hudi 1.0 writes three levels under the name that Parquet reserves for two. Only the table's
    // schema tells the two layouts apart.
    return to.kind === 'record'
      ? sql.structOf(this.members([only], to.fields, path, () => sql.ELEMENT))
      : this.reshape(sql.ELEMENT, only.type, to, path);
  }

  private reshapeRecord(
    value: string,
    from: Field[],
    to: Field[],
    path: string,
    at: (position: number) => string,
  ): string {
    const members = this.members(from, to, path, at);
    const isSame =
      from.length === to.length &&
      members.every(
        ([name, member], i) => name === (from[i]?.storedName ?? from[i]?.name) && member === at(i),
      ) &&
      from.every((field, i) => field.name === to[i]?.name);
    return isSame ? value : sql.rebuiltStruct(value, members);
  }

  private members(
    from: Field[],
    to: Field[],
    path: string,
    at: (position: number) => string,
  ): [string, string][] {
    return to.map((field) => {
      const position = positionOf(field.name, from);
      const found = from[position];
      const inner = `${path}.${field.name}`;
      return [
        field.name,
        found
          ? this.reshape(at(position), found.type, field.type, inner)
          : missingValue(this.source, field, inner),
      ];
    });
  }

  private widen(value: string, from: DataType, to: DataType): string | undefined {
    const change = `${familyOf(from)} to ${familyOf(to)}`;
    this.makesText ||= to.kind === 'string' && familyOf(from) !== 'string';
    if (from.kind === 'decimal' && to.kind === 'decimal') {
      return to.scale >= from.scale && to.precision - to.scale >= from.precision - from.scale
        ? value
        : undefined;
    }
    // Flink writes every precision but 3 and 6 as INT96.
    if (from.kind === 'timestamp' && from.int96 && to.kind === 'timestamp')
      return to.unit === 'millis' ? `date_trunc('millisecond', ${value})` : value;
    if (isMislabelled(from, to, this.source.isParquet)) return relabelled(value, this.source.file);
    if ('unit' in from && 'unit' in to && from.unit === 'micros' && to.unit === 'millis') return undefined;
    if (familyOf(from) === familyOf(to) || PLAIN_CASTS.includes(change)) return value;
    switch (change) {
      case 'float to double':
        return this.keepsFloatBits ? value : `CAST(java_text(${value}, true) AS DOUBLE)`;
      case 'float to string':
      case 'double to string':
        return `java_text(${value}, ${from.kind === 'float'})`;
      case 'string to bytes':
        return `encode(${value})`;
      case 'bytes to string':
        return `decode(${value})`;
      case 'long to timestamp':
        // Older Parquet writers drop the annotation of a local timestamp.
        return to.kind === 'timestamp' && !to.utc ? timestampOf(value, to) : undefined;
      default:
        return undefined;
    }
  }
}

/**
 * Whether a timestamp holds milliseconds under the label of microseconds, as Hudi before 1.1 wrote a column of
 * milliseconds. Hudi 1.2.0 goes by the table's schema, except for the local timestamps of a Parquet file.
 */
export function isMislabelled(from: DataType, to: DataType, isParquet: boolean): boolean {
  if (from.kind !== 'timestamp' || to.kind !== 'timestamp' || from.int96) return false;
  return from.unit === 'micros' && to.unit === 'millis' && (!isParquet || (from.utc && to.utc));
}

/** The last millisecond of the year 9999. As microseconds, the same number is in January 1978. */
const MAX_MILLIS = 253_402_300_799_999;

/** Takes a count of microseconds for milliseconds. It fails on a count that can only be true microseconds. */
function relabelled(value: string, file: string): string {
  const cause = `${file}: a timestamp is in microseconds, but the table's schema has milliseconds, in which it would be after the year 9999.`;
  return `CASE WHEN abs(epoch_us(${value})) > ${MAX_MILLIS} THEN error(${sql.text(cause)}) ELSE epoch_ms(epoch_us(${value})) END`;
}

const PLAIN_CASTS = ['long', 'float', 'double', 'string'].flatMap((to) => [`int to ${to}`, `long to ${to}`]);

function familyOf({ kind }: DataType): string {
  return kind === 'enum' ? 'string' : kind === 'fixed' ? 'bytes' : kind;
}

function describe(type: DataType): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`;
  return 'unit' in type ? `${type.kind}-${type.unit}` : type.kind;
}
