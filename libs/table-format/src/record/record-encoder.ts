import { isMetaField, type DataType, type Field, type Slot } from '../avro/table-schema.ts';
import type { ByteWriter } from './byte-writer.ts';
import { quoted, RecordError } from './change.ts';
import { positionOfColumn } from './column-types.ts';
import { isInputRow, parseJson } from './json.ts';
import * as values from './values.ts';

export type Encode = (value: unknown, out: ByteWriter) => void;

const MAX_KNOWN_NAMES = 10_000;
const UNKNOWN = -1;
const IGNORED = -2;

/** A value does not fit its column. `path` is the column's dotted path. */
class ColumnError extends RecordError {
  constructor(
    readonly path: string,
    readonly why: string,
  ) {
    super(`The column ${path}: ${why}.`);
  }
}

/** A place in a schema, by its dotted path. `large` gains the path of each long that a double would round. */
interface Place {
  path: string;
  large: Set<string>;
}

/** A double represents every integer up to this value exactly. */
export const MAX_EXACT_WHOLE = 2n ** 53n;

/**
 * Returns an encoder that writes an input row as an Avro record of these fields. An absent column is written
 * as null, and the input's meta columns are left out.
 */
export function recordEncoder(fields: Field[], large = new Set<string>(), prefix = ''): Encode {
  const encoders = fields.map((field) => slotEncoder(field, { path: prefix + field.name, large }));
  const positions = new Map<string, number>();
  const positionOf = (name: string): number => {
    const position = isMetaField(name) ? IGNORED : positionOfColumn(fields, name);
    if (positions.size < MAX_KNOWN_NAMES) positions.set(name, position);
    return position;
  };
  return (given, out) => {
    const row = containerOf(given);
    if (!isInputRow(row)) values.refuseValue(given, 'is not an object');
    const found = new Array<unknown>(fields.length);
    for (const name in row) {
      const position = positions.get(name) ?? positionOf(name);
      const value = row[name];
      if (position === IGNORED || value === null || value === undefined) continue;
      if (position === UNKNOWN) throw new ColumnError(quoted(name), 'the table does not have it');
      if (found[position] !== undefined) throw new ColumnError(fields[position]!.name, 'it is given twice');
      found[position] = value;
    }
    let position = 0;
    try {
      for (; position < fields.length; position++) encoders[position]!(found[position], out);
    } catch (error) {
      throw inColumn(fields[position]!.name, error);
    }
  };
}

/** Adds the column's name to an error about a value. */
export function inColumn(name: string, error: unknown): unknown {
  if (error instanceof ColumnError) return new ColumnError(`${name}.${error.path}`, error.why);
  return error instanceof RecordError ? new ColumnError(name, error.message) : error;
}

function slotEncoder({ type, nullable, valueBranch }: Slot, place: Place): Encode {
  const encode = typeEncoder(type, place);
  return (value, out) => {
    const isNull = value === null || value === undefined;
    if (isNull && !nullable) throw new RecordError('it has no value, and the table requires one');
    if (valueBranch !== null) out.long(isNull ? 1 - valueBranch : valueBranch);
    if (!isNull) encode(value, out);
  };
}

function typeEncoder(type: DataType, place: Place): Encode {
  switch (type.kind) {
    case 'string':
      return (value, out) => out.string(values.stringOf(value));
    case 'boolean':
      return (value, out) => out.byte(Number(values.booleanOf(value)));
    case 'int':
      return (value, out) => out.long(values.wholeOf(value, 32));
    case 'long':
      return (value, out) => {
        const whole = values.wholeOf(value, 64);
        if (typeof whole === 'bigint' && (whole > MAX_EXACT_WHOLE || whole < -MAX_EXACT_WHOLE))
          place.large.add(place.path);
        out.long(whole);
      };
    case 'float':
      return (value, out) => out.float(values.floatOf(value));
    case 'double':
      return (value, out) => out.double(values.doubleOf(value));
    case 'date':
      return (value, out) => out.long(values.daysOf(value));
    case 'time':
      return (value, out) => out.long(values.timeOf(value, type));
    case 'timestamp':
      return (value, out) => out.long(values.timestampOf(value, type));
    case 'decimal':
      return (value, out) => writeDecimal(values.unscaledOf(value, type), type.size, out);
    case 'bytes':
    case 'fixed':
      return (value, out) => {
        const bytes = values.bytesOf(value);
        if (type.kind !== 'fixed') out.long(bytes.length);
        else if (bytes.length !== type.size) values.refuseValue(value, `is not ${type.size} bytes long`);
        out.raw(bytes);
      };
    case 'enum':
      return (value, out) => {
        const position = type.symbols.indexOf(values.stringOf(value));
        out.long(
          position >= 0 ? position : values.refuseValue(value, `is none of ${type.symbols.join(', ')}`),
        );
      };
    case 'record':
      return recordEncoder(type.fields, place.large, `${place.path}.`);
    case 'array':
      return listEncoder(slotEncoder(type.element, place));
    case 'map':
      return mapEncoder(slotEncoder(type.value, place));
  }
}

function listEncoder(encode: Encode): Encode {
  return (value, out) => {
    const list = containerOf(value);
    if (!Array.isArray(list)) values.refuseValue(value, 'is not a list');
    if (list.length > 0) out.long(list.length);
    for (const item of list) encode(item, out);
    out.long(0);
  };
}

function mapEncoder(encode: Encode): Encode {
  return (value, out) => {
    const map = containerOf(value);
    const entries = Object.entries(isInputRow(map) ? map : values.refuseValue(value, 'is not an object'));
    if (entries.length > 0) out.long(entries.length);
    for (const [key, item] of entries) {
      out.string(values.stringOf(key));
      encode(item, out);
    }
    out.long(0);
  };
}

/** Parses a string that holds a JSON list or object, which is how a CSV cell holds a nested value. */
function containerOf(value: unknown): unknown {
  return typeof value === 'string' && /^[[{]/.test(value) ? parseJson(value) : value;
}

function writeDecimal(unscaled: bigint, fixedSize: number | null, out: ByteWriter): void {
  let size = fixedSize ?? 1;
  if (fixedSize === null) {
    while (BigInt.asIntN(size * 8, unscaled) !== unscaled) size++;
    out.long(size);
  }
  for (let shift = BigInt(size - 1) * 8n; shift >= 0n; shift -= 8n)
    out.byte(Number((unscaled >> shift) & 0xffn));
}
