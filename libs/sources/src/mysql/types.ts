import type { DataType } from '@laketender/table-format/avro/table-schema';
import { decimalType, TIMESTAMP } from '@laketender/table-format/record/column-types';

const STRING: DataType = { kind: 'string' };

/**
 * Maps a column type as the server writes it, such as `int(10) unsigned`. Returns undefined if it is
 * unsupported.
 */
export function typeOfMySql(spelt: string): DataType | undefined {
  const [, name = '', first = '10', second = '0'] =
    /^(\w+)(?:\((\d+)(?:, ?(\d+))?\))?/.exec(spelt.toLowerCase()) ?? [];
  const isUnsigned = /\bunsigned\b/i.test(spelt);
  if (/^((tiny|small|medium)int|year)$/.test(name)) return { kind: 'int' };
  if (/^int(eger)?$/.test(name)) return { kind: isUnsigned ? 'long' : 'int' };
  if (name === 'bigint') return isUnsigned ? decimalType(20, 0)! : { kind: 'long' };
  if (name === 'bit') return decimalType(20, 0)!;
  if (name === 'decimal')
    return (spelt.includes('(') && decimalType(Number(first), Number(second))) || STRING;
  if (name === 'float' || name === 'double' || name === 'date') return { kind: name };
  if (name === 'datetime' || name === 'timestamp') return TIMESTAMP;
  if (/(binary|blob)$/.test(name)) return { kind: 'bytes' };
  return /^((var)?char|\w*text|enum|set|json|time|uuid)$/.test(name) ? STRING : undefined;
}

/** Whether the value is `0000-00-00`, MySQL's way to say that there is no date. */
export function isZeroDate(value: unknown, { kind }: DataType): boolean {
  return (
    (kind === 'date' || kind === 'timestamp') && typeof value === 'string' && value.startsWith('0000-00-00')
  );
}

/** Normalises a value, since the log and a query return the same value in different forms. */
export function valueOfMySql(value: unknown, type: DataType): unknown {
  if (isZeroDate(value, type)) return null;
  if (!Buffer.isBuffer(value)) return value;
  if (type.kind === 'decimal') return BigInt(`0x0${value.toString('hex')}`).toString();
  // The log has MariaDB's UUIDs as their bytes.
  if (type.kind === 'string')
    return value.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return Buffer.from(value);
}
