import { decimalType, TIMESTAMP, type DataType } from '@laketender/table-format';

const [BYTEA, NUMERIC] = [17, 1700];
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

/** Any other type keeps its text, as does a numeric that no decimal of Hudi's holds. */
export function typeOfPostgres(oid: number, modifier: number): DataType {
  const decimal =
    oid === NUMERIC && modifier >= 4 ? decimalType((modifier - 4) >> 16, (modifier - 4) & 0xffff) : null;
  return decimal ?? TYPES.get(oid) ?? { kind: 'string' };
}

export function parserOf({ kind }: DataType): (text: string) => unknown {
  return kind === 'bytes' ? (text) => Buffer.from(text.slice(2), 'hex') : (text) => text;
}
