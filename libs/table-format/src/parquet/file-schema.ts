import { UnsupportedError } from '@laketender/common/errors';
import type { DataType, Field, Primitive, Slot } from '../avro/table-schema.ts';
import type { ParquetFooter, ParquetNode } from './footer.ts';

/**
 * Converts a Parquet file's columns to the fields of a table schema. Every layout of lists is accepted, since
 * one table can mix them.
 */
export function fieldsOfFooter(footer: ParquetFooter, file: string): Field[] {
  const refuse = (node: ParquetNode): never => {
    const type = [node.physicalType, node.annotation].filter(Boolean).join(' ');
    throw new UnsupportedError(
      `${file}: the Parquet type ${type} of the column ${node.name} is not supported.`,
    );
  };
  const required = (type: DataType): Slot => ({ type, nullable: false, valueBranch: null });
  const slotOf = (node: ParquetNode): Slot =>
    node.repetition === 'REPEATED'
      ? required({ kind: 'array', element: required(typeOf(node)) })
      : { ...required(typeOf(node)), nullable: node.repetition === 'OPTIONAL' };
  const fieldOf = (node: ParquetNode): Field => ({ name: node.name, default: undefined, ...slotOf(node) });

  function typeOf(node: ParquetNode): DataType {
    if (node.physicalType !== null) return primitiveOf(node) ?? refuse(node);
    if (node.annotation === null) return { kind: 'record', fields: node.children.map(fieldOf) };
    const repeated = node.children[0] ?? refuse(node);
    const [first, second] = repeated.children;
    if (node.annotation !== 'LIST') return { kind: 'map', value: slotOf(second ?? refuse(node)) };
    const isElement = repeated.name === 'array' || repeated.name === `${node.name}_tuple`;
    if (first && !second && !isElement) return { kind: 'array', element: slotOf(first) };
    return { kind: 'array', element: required(typeOf(repeated)), twoLevel: true };
  }
  return footer.columns.map(fieldOf);
}

function primitiveOf({ physicalType, annotation, precision, scale }: ParquetNode): Primitive | undefined {
  if (annotation === 'DECIMAL')
    return { kind: 'decimal', precision: precision ?? 0, scale: scale ?? 0, size: null };
  return PRIMITIVES.get(annotation ?? physicalType);
}

const PRIMITIVES = new Map<string | null, Primitive>([
  ['BOOLEAN', { kind: 'boolean' }],
  ['INT32', { kind: 'int' }],
  ['INT64', { kind: 'long' }],
  ['INT96', { kind: 'timestamp', unit: 'micros', utc: true, int96: true }],
  ['FLOAT', { kind: 'float' }],
  ['DOUBLE', { kind: 'double' }],
  ['BYTE_ARRAY', { kind: 'bytes' }],
  ['FIXED_LEN_BYTE_ARRAY', { kind: 'bytes' }],
  ['UTF8', { kind: 'string' }],
  ['ENUM', { kind: 'string' }],
  ['DATE', { kind: 'date' }],
  ['TIME_MILLIS', { kind: 'time', unit: 'millis' }],
  ['TIME_MICROS', { kind: 'time', unit: 'micros' }],
  ['TIMESTAMP_MILLIS', { kind: 'timestamp', unit: 'millis', utc: true }],
  ['TIMESTAMP_MICROS', { kind: 'timestamp', unit: 'micros', utc: true }],
]);
