import { RefusedError } from '@laketender/common/errors';
import type { DataType, Primitive, Slot } from '../avro/table-schema.ts';

export const TIMESTAMP: Primitive = { kind: 'timestamp', unit: 'micros', utc: true };
const PLAIN = ['string', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'date'] as const;

/** Parses a column type as a user writes it. */
export function parseColumnType(text: string): Primitive {
  const name = text.toLowerCase().replace(/\s/g, '');
  const kind = PLAIN.find((each) => each === name);
  if (kind) return { kind };
  if (name === 'timestamp') return TIMESTAMP;
  const [, precision, scale] = /^decimal\((\d{1,2}),(\d{1,2})\)$/.exec(name) ?? [];
  const decimal = decimalType(Number(precision), Number(scale));
  if (decimal) return decimal;
  throw new RefusedError(
    `${JSON.stringify(text)} is not a column type. Give ${PLAIN.join(', ')}, timestamp, or decimal(P,S) with P up to 38.`,
  );
}

/**
 * Returns a decimal type as Spark stores it: in the fewest bytes that hold its digits. Returns null if Hudi
 * does not support this precision and scale.
 */
export function decimalType(precision: number, scale: number): Primitive | null {
  if (!(precision >= 1 && precision <= 38 && scale >= 0 && scale <= precision)) return null;
  return { kind: 'decimal', precision, scale, size: Math.ceil((precision * Math.log2(10) + 1) / 8) };
}

export function nullableSlot(type: DataType): Slot {
  return { type, nullable: true, valueBranch: 1 };
}

export function recordType(columns: { name: string; type: DataType }[]): DataType {
  return {
    kind: 'record',
    fields: columns.map(({ name, type }) => ({ name, default: null, ...nullableSlot(type) })),
  };
}

/**
 * Converts a name to a valid Avro name, which has only letters, digits and underscores, and does not begin
 * with a digit.
 */
export function columnNameOf(name: string): string {
  return name
    .trim()
    .replace(/[^\p{L}\d_]|[\u{10000}-\u{10ffff}]/gu, '_')
    .replace(/^(?=\d|$)/, '_');
}

/**
 * Finds the column that a name in the input refers to. As in Spark, letter case matters only if it tells two
 * columns apart.
 */
export function positionOfColumn(columns: { name: string }[], name: string): number {
  const exact = columns.findIndex((column) => column.name === name);
  if (exact >= 0) return exact;
  const wanted = columnNameOf(name).toLowerCase();
  return columns.findIndex((column) => column.name.toLowerCase() === wanted);
}
