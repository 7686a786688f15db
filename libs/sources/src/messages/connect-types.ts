import type { DataType } from '@laketender/table-format/avro/table-schema';
import { RecordError } from '@laketender/table-format/record/change';
import {
  decimalType,
  nullableSlot,
  recordType,
  TIMESTAMP,
} from '@laketender/table-format/record/column-types';
import { isInputRow } from '@laketender/table-format/record/json';
import { dateText, decimalText, textOf, timestampText } from '@laketender/table-format/record/values';

// The types of Kafka Connect and of Debezium, which a schema in the message names.

export interface ConnectSchema {
  type?: string;
  name?: string;
  field?: string;
  fields?: ConnectSchema[];
  items?: ConnectSchema;
  keys?: ConnectSchema;
  values?: ConnectSchema;
  parameters?: Record<string, string>;
}

export interface Conversion {
  /** If undefined, the type is inferred from the values. */
  type: DataType | undefined;
  convert?: ((value: unknown) => unknown) | undefined;
  /** The equivalent logical type of Avro. */
  logicalType?: string;
}

/** The values that Debezium sends for PostgreSQL's infinite timestamps, in any unit. */
const INFINITIES = new Map([
  [9223372036825200000n, 'infinity'],
  [-9223372036832400000n, '-infinity'],
]);
const STRING: DataType = { kind: 'string' };
const whole = (value: unknown): bigint => BigInt(textOf(value, { kind: 'long' }));
const DATE: Conversion = {
  type: { kind: 'date' },
  convert: (days) => dateText(Number(whole(days))),
  logicalType: 'date',
};
const MILLIS: Conversion = {
  type: TIMESTAMP,
  convert: (ms) => instantText(whole(ms), 'millis'),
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
      type: TIMESTAMP,
      convert: (micros) => instantText(whole(micros), 'micros'),
      logicalType: 'timestamp-micros',
    },
  ],
  [
    'io.debezium.time.MicroTime',
    { type: STRING, convert: (micros) => timeText(whole(micros)), logicalType: 'time-micros' },
  ],
  [
    'io.debezium.time.NanoTimestamp',
    { type: TIMESTAMP, convert: (nanos) => withNanos(whole(nanos), timestampText) },
  ],
  ['io.debezium.time.NanoTime', { type: STRING, convert: (nanos) => withNanos(whole(nanos), timeText) }],
  ['io.debezium.time.IsoDate', { type: { kind: 'date' }, convert: (date) => String(date).replace(/Z$/, '') }],
  ['io.debezium.time.IsoTimestamp', { type: TIMESTAMP }],
  ['io.debezium.time.ZonedTimestamp', { type: TIMESTAMP }],
  ['io.debezium.data.VariableScaleDecimal', { type: STRING, convert: variableDecimalOf }],
]);

const PLAIN: Record<string, DataType['kind'] | undefined> = {
  int8: 'int',
  int16: 'int',
  int32: 'int',
  int64: 'long',
  float: 'float',
  double: 'double',
  boolean: 'boolean',
  string: 'string',
  bytes: 'bytes',
};

export function conversionOf(schema: ConnectSchema): Conversion {
  const { type = '', name = '', items, fields, values, parameters = {} } = schema;
  const known = CONNECT_TYPES.get(name);
  if (known) return known;
  if (type === 'struct' && fields) return structConversion(fields);
  if (type === 'map' && values && schema.keys?.type === 'string') return mapConversion(conversionOf(values));
  if (name === 'org.apache.kafka.connect.data.Decimal') {
    const scale = Number(parameters.scale);
    const convert = (value: unknown): unknown =>
      typeof value === 'string' ? decimalOf(Buffer.from(value, 'base64'), scale) : value;
    return {
      type: decimalType(Number(parameters['connect.decimal.precision'] ?? 38), scale) ?? STRING,
      convert,
    };
  }
  if (type === 'array' && items) {
    const { type: element, convert } = conversionOf(items);
    return {
      type: element && { kind: 'array', element: nullableSlot(element) },
      convert:
        convert &&
        ((list) => (Array.isArray(list) ? list.map((item) => (item === null ? null : convert(item))) : list)),
    };
  }
  const kind = Object.hasOwn(PLAIN, type) ? PLAIN[type] : undefined;
  return { type: kind && ({ kind } as DataType) };
}

function structConversion(fields: ConnectSchema[]): Conversion {
  const members = fields.map((each) => ({ name: String(each.field), ...conversionOf(each) }));
  const typed = members.flatMap(({ name, type }) => (type ? { name, type } : []));
  return {
    type: typed.length > 0 ? recordType(typed) : undefined,
    convert(row) {
      if (!isInputRow(row)) return row;
      const converted = { ...row };
      for (const { name, convert } of members)
        if (convert && (row[name] ?? null) !== null) converted[name] = convert(row[name]);
      return converted;
    },
  };
}

function mapConversion({ type, convert }: Conversion): Conversion {
  const entryOf = ([key, item]: [string, unknown]): [string, unknown] => [
    key,
    item === null ? null : convert!(item),
  ];
  return {
    type: type && { kind: 'map', value: nullableSlot(type) },
    convert:
      convert && ((map) => (isInputRow(map) ? Object.fromEntries(Object.entries(map).map(entryOf)) : map)),
  };
}

/**
 * Keeps the digits beyond microseconds, so a timestamp column refuses the value and a text column stores it.
 */
function withNanos(nanos: bigint, textOfMicros: (micros: bigint) => string): string {
  const rest = ((nanos % 1000n) + 1000n) % 1000n;
  const text = textOfMicros((nanos - rest) / 1000n);
  return rest === 0n ? text : text.replace(/Z?$/, `${String(rest).padStart(3, '0')}$&`);
}

export function decimalOf(bytes: Buffer, scale: number): string {
  if (!(Math.abs(scale) <= 16_383)) throw new RecordError(`A decimal has the scale ${scale}.`);
  return decimalText(BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`)), scale);
}

export function instantText(count: bigint, unit: 'millis' | 'micros'): string {
  return INFINITIES.get(count) ?? timestampText(unit === 'millis' ? count * 1000n : count);
}

/** MySQL's times can be negative, and can have over 24 hours. */
export function timeText(micros: bigint): string {
  const size = micros < 0n ? -micros : micros;
  return `${micros < 0n ? '-' : ''}${String(size / 3_600_000_000n).padStart(2, '0')}${timestampText(size).slice(-14, -1)}`;
}

export function variableDecimalOf(given: unknown): unknown {
  if (!isInputRow(given)) return given;
  const bytes = typeof given.value === 'string' ? Buffer.from(given.value, 'base64') : given.value;
  return Buffer.isBuffer(bytes) ? decimalOf(bytes, Number(given.scale)) : given;
}
