import type { DataType, Primitive } from '@laketender/table-format/avro/table-schema';

/** Hudi's sync tool declares a timestamp as `bigint`, unless it is told that the readers know timestamps. */
export type TimestampType = 'timestamp' | 'bigint';

export function hiveTypeOf(type: DataType, timestamp: TimestampType): string {
  switch (type.kind) {
    case 'record':
      return `struct<${type.fields.map((field) => `${field.name}:${hiveTypeOf(field.type, timestamp)}`).join(',')}>`;
    case 'array':
      return `array<${hiveTypeOf(type.element.type, timestamp)}>`;
    case 'map':
      return `map<string,${hiveTypeOf(type.value.type, timestamp)}>`;
    case 'timestamp':
      return timestamp;
    default:
      return primitiveNameOf(type, { int: 'int', long: 'bigint' });
  }
}

/** The name of a primitive type other than a timestamp. Hive and Spark differ only in those of the integers. */
export function primitiveNameOf(
  type: Exclude<Primitive, { kind: 'timestamp' }>,
  integers: { int: string; long: string },
): string {
  switch (type.kind) {
    case 'int':
    case 'long':
      return integers[type.kind];
    case 'time':
      return type.unit === 'millis' ? integers.int : integers.long;
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'bytes':
    case 'fixed':
      return 'binary';
    case 'enum':
      return 'string';
    default:
      return type.kind;
  }
}
