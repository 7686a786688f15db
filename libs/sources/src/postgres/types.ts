import type { DataType } from '@laketender/table-format/avro/table-schema';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { decimalType, TIMESTAMP } from '@laketender/table-format/record/column-types';

const [BYTEA, NUMERIC] = [17, 1700];
/** `text`, `char` and `varchar`. */
const TEXTS = [25, 1042, 1043];
const TYPES = new Map<number, DataType>([
  [16, { kind: 'boolean' }],
  [BYTEA, { kind: 'bytes' }],
  [20, { kind: 'long' }],
  [21, { kind: 'int' }],
  [23, { kind: 'int' }],
  [700, { kind: 'float' }],
  [701, { kind: 'double' }],
  [1082, { kind: 'date' }],
  [1114, TIMESTAMP],
  [1184, TIMESTAMP],
]);

const SPECIAL_VALUES: Partial<Record<DataType['kind'], Map<string, string | null>>> = {
  date: new Map([
    ['infinity', '9999-12-31'],
    ['-infinity', '0001-01-01'],
  ]),
  timestamp: new Map([
    ['infinity', '9999-12-31 23:59:59.999999'],
    ['-infinity', '0001-01-01 00:00:00'],
  ]),
  decimal: new Map([['NaN', null]]),
};

/**
 * Maps a PostgreSQL type. Types not in `TYPES` are kept as text, as is a numeric that no Hudi decimal holds.
 */
export function typeOfPostgres(oid: number, modifier: number): DataType {
  const decimal =
    oid === NUMERIC && modifier >= 4 ? decimalType((modifier - 4) >> 16, (modifier - 4) & 0xffff) : null;
  return decimal ?? TYPES.get(oid) ?? { kind: 'string' };
}

export function isSpeltOut(oid: number, modifier: number): boolean {
  return typeOfPostgres(oid, modifier).kind === 'string' && !TEXTS.includes(oid);
}

/**
 * Returns the parser for a column's text. Hudi's types have no infinity, and its decimals no NaN, so those
 * values are replaced, except in a key column, where the replacement could collide with a real value.
 */
export function parserOf({ name, type }: TypedColumn, key: string[]): (text: string) => unknown {
  if (type.kind === 'bytes') return (text) => Buffer.from(text.slice(2), 'hex');
  const specialValues = key.includes(name) ? undefined : SPECIAL_VALUES[type.kind];
  return specialValues
    ? (text) => (specialValues.has(text) ? specialValues.get(text) : text)
    : (text) => text;
}
