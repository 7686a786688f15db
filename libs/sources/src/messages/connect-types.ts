import * as format from '@laketender/table-format';
import type { DataType } from '@laketender/table-format';

// The types of Kafka Connect and of Debezium, which a schema in the message names.

export interface ConnectSchema {
  type?: string;
  name?: string;
  field?: string;
  fields?: ConnectSchema[];
  items?: ConnectSchema;
  parameters?: Record<string, string>;
}

export interface Conversion {
  /** Undefined leaves it to the values. */
  type: DataType | undefined;
  convert?: ((value: unknown) => unknown) | undefined;
  /** Avro's name for the same. */
  logicalType?: string;
}

const STRING: DataType = { kind: 'string' };
const whole = (value: unknown): bigint => BigInt(format.textOf(value, { kind: 'long' }));
const DATE: Conversion = {
  type: { kind: 'date' },
  convert: (days) => format.dateText(Number(whole(days))),
  logicalType: 'date',
};
const MILLIS: Conversion = {
  type: format.TIMESTAMP,
  convert: (ms) => format.timestampText(whole(ms) * 1000n),
  logicalType: 'timestamp-millis',
};
const TIME: Conversion = {
  type: STRING,
  convert: (ms) => timeText(whole(ms) * 1000n),
  logicalType: 'time-millis',
};

export const CONNECT_TYPES = new Map<string, Conversion>([
  ['io.debezium.time.Date', DATE],
  ['org.apache.kafka.connect.data.Date', DATE],
  ['io.debezium.time.Timestamp', MILLIS],
  ['org.apache.kafka.connect.data.Timestamp', MILLIS],
  ['io.debezium.time.Time', TIME],
  ['org.apache.kafka.connect.data.Time', TIME],
  [
    'io.debezium.time.MicroTimestamp',
    {
      type: format.TIMESTAMP,
      convert: (micros) => format.timestampText(whole(micros)),
      logicalType: 'timestamp-micros',
    },
  ],
  [
    'io.debezium.time.MicroTime',
    { type: STRING, convert: (micros) => timeText(whole(micros)), logicalType: 'time-micros' },
  ],
  ['io.debezium.time.ZonedTimestamp', { type: format.TIMESTAMP }],
  ['io.debezium.data.VariableScaleDecimal', { type: STRING, convert: variableDecimalOf }],
]);

const PLAIN: Record<string, DataType['kind'] | undefined> = {
  ...{ int8: 'int', int16: 'int', int32: 'int', int64: 'long', float: 'float', double: 'double' },
  ...{ boolean: 'boolean', string: 'string', bytes: 'bytes' },
};

export function conversionOf({ type = '', name = '', items, parameters = {} }: ConnectSchema): Conversion {
  if (name === 'org.apache.kafka.connect.data.Decimal') {
    const scale = Number(parameters.scale);
    const convert = (value: unknown): unknown =>
      typeof value === 'string' ? decimalOf(Buffer.from(value, 'base64'), scale) : value;
    return {
      type: format.decimalType(Number(parameters['connect.decimal.precision'] ?? 38), scale) ?? STRING,
      convert,
    };
  }
  if (type === 'array' && items) {
    const { type: element, convert } = conversionOf(items);
    return {
      type: element && { kind: 'array', element: format.nullableSlot(element) },
      convert:
        convert &&
        ((list) => (Array.isArray(list) ? list.map((item) => (item === null ? null : convert(item))) : list)),
    };
  }
  const kind = Object.hasOwn(PLAIN, type) ? PLAIN[type] : undefined;
  return CONNECT_TYPES.get(name) ?? { type: kind && ({ kind } as DataType) };
}

export function decimalOf(bytes: Buffer, scale: number): string {
  if (!(Math.abs(scale) <= 16_383)) throw new format.RecordError(`A decimal has the scale ${scale}.`);
  return format.decimalText(BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`)), scale);
}

/** MySQL's times can be negative, and can have over 24 hours. */
export function timeText(micros: bigint): string {
  const size = micros < 0n ? -micros : micros;
  return `${micros < 0n ? '-' : ''}${String(size / 3_600_000_000n).padStart(2, '0')}${format.timestampText(size).slice(-14, -1)}`;
}

function variableDecimalOf(given: unknown): unknown {
  if (!format.isInputRow(given) || typeof given.value !== 'string') return given;
  return decimalOf(Buffer.from(given.value, 'base64'), Number(given.scale));
}
