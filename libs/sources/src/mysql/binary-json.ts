import { parserOf, readMysqlValue } from './zongji-internals.ts';

/** A JSON value. A scalar is held as the text that the server would print. */
type Json = string | Json[] | Map<string, Json>;

const [SMALL_OBJECT, LARGE_OBJECT, SMALL_ARRAY, LARGE_ARRAY, LITERAL] = [0, 1, 2, 3, 4];
const [INT16, UINT16, INT32, UINT32, INT64, UINT64, DOUBLE, STRING, OPAQUE] = [5, 6, 7, 8, 9, 10, 11, 12, 15];
const [TIMESTAMP, DATE, TIME, DATETIME, DECIMAL] = [7, 10, 11, 12, 246];
const [INSERT, REMOVE] = [1, 2];
const PATH_STEP = /\.("(?:[^"\\]|\\.)*"|[^.[]+)|\[(last)?\s*-?\s*(\d*)\]/g;

/**
 * Converts a binary JSON value from MySQL's log to the text that a query would return, after applying the
 * `changes` of a partial update.
 */
export function jsonTextOf(value: Buffer, changes?: Buffer): string {
  const root: Json[] = [documentIn(value)];
  for (const parser = parserOf(changes ?? Buffer.alloc(0)); !parser.reachedPacketEnd();) {
    const operation = parser.parseUnsignedNumber(1);
    const path = parser.parseBuffer(parser.parseLengthCodedNumber()).toString();
    const given =
      operation === REMOVE ? [] : [documentIn(parser.parseBuffer(parser.parseLengthCodedNumber()))];
    const { parent, step } = placeOf(root, path);
    if (Array.isArray(parent)) parent.splice(Number(step), operation === INSERT ? 0 : 1, ...given);
    else if (given[0] === undefined) parent.delete(String(step));
    else parent.set(String(step), given[0]);
  }
  return textOf(root[0]!);
}

/** Formats a time in MySQL's packed form: hours, minutes and seconds, and then 24 bits of microseconds. */
export function timeTextOf(packed: bigint, digits: number): string {
  const size = packed < 0n ? -packed : packed;
  const clock = Number(size >> 24n);
  const fraction = digits > 0 ? `.${padded(Number(size & 0xffffffn), 6).slice(0, digits)}` : '';
  return `${packed < 0n ? '-' : ''}${[clock >> 12, (clock >> 6) & 63, clock & 63].map((part) => padded(part)).join(':')}${fraction}`;
}

function placeOf(root: Json[], path: string): { parent: Exclude<Json, string>; step: string | number } {
  let place: ReturnType<typeof placeOf> = { parent: root, step: 0 };
  for (const [, member, fromEnd, index] of path.matchAll(PATH_STEP)) {
    const { parent, step } = place;
    const inner = Array.isArray(parent) ? parent[Number(step)] : parent.get(String(step));
    if (member !== undefined && inner instanceof Map)
      place = { parent: inner, step: member.startsWith('"') ? (JSON.parse(member) as string) : member };
    else if (member === undefined && Array.isArray(inner))
      place = {
        parent: inner,
        step: fromEnd ? Math.max(0, inner.length - 1 - Number(index)) : Number(index),
      };
    // A value that is not an array counts as an array that holds only itself.
    else if (member !== undefined || inner === undefined) throw new Error(`A JSON value has no ${path}.`);
  }
  return place;
}

function textOf(json: Json): string {
  if (typeof json === 'string') return json;
  if (Array.isArray(json)) return `[${json.map(textOf).join(', ')}]`;
  const names = [...json.keys()].map((name) => Buffer.from(name));
  names.sort((a, b) => a.length - b.length || a.compare(b));
  return `{${names.map((name) => `${JSON.stringify(String(name))}: ${textOf(json.get(String(name))!)}`).join(', ')}}`;
}

function documentIn(bytes: Buffer): Json {
  return bytes.length === 0 ? 'null' : valueIn(bytes[0]!, bytes.subarray(1));
}

function valueIn(type: number, bytes: Buffer): Json {
  if (type <= LARGE_ARRAY) return containerIn(type, bytes);
  switch (type) {
    case LITERAL:
      return ['null', 'true', 'false'][bytes[0]!]!;
    case INT16:
    case INT32:
      return String(bytes.readIntLE(0, type === INT16 ? 2 : 4));
    case UINT16:
    case UINT32:
      return String(bytes.readUIntLE(0, type === UINT16 ? 2 : 4));
    case INT64:
      return String(bytes.readBigInt64LE());
    case UINT64:
      return String(bytes.readBigUInt64LE());
    case DOUBLE:
      return doubleTextOf(bytes.readDoubleLE());
    case STRING:
      return JSON.stringify(sizedIn(bytes).toString());
    case OPAQUE:
      return opaqueTextOf(bytes[0]!, sizedIn(bytes.subarray(1)));
    default:
      throw new Error(`A JSON value has the unknown type ${type}.`);
  }
}

/**
 * Reads an object or an array. The layout is a count and a size, an entry for each name, and an entry for
 * each value, which holds the value or its offset.
 */
function containerIn(type: number, bytes: Buffer): Json {
  const width = type === LARGE_OBJECT || type === LARGE_ARRAY ? 4 : 2;
  const count = bytes.readUIntLE(0, width);
  const isArray = type === SMALL_ARRAY || type === LARGE_ARRAY;
  const valuesAt = 2 * width + (isArray ? 0 : count * (width + 2));
  const values = Array.from({ length: count }, (_, i) => {
    const entry = valuesAt + i * (width + 1);
    const inner = bytes[entry]!;
    const isInline = inner >= LITERAL && inner <= (width === 4 ? UINT32 : UINT16);
    return valueIn(inner, bytes.subarray(isInline ? entry + 1 : bytes.readUIntLE(entry + 1, width)));
  });
  if (type !== SMALL_OBJECT && type !== LARGE_OBJECT) return values;
  const nameOf = (i: number): string => {
    const entry = 2 * width + i * (width + 2);
    const start = bytes.readUIntLE(entry, width);
    return bytes.toString('utf8', start, start + bytes.readUInt16LE(entry + width));
  };
  return new Map(values.map((value, i) => [nameOf(i), value]));
}

/** Reads bytes that are prefixed with their length, a varint with 7 bits in each byte. */
function sizedIn(bytes: Buffer): Buffer {
  let size = 0;
  let at = 0;
  do size += (bytes[at]! & 127) * 128 ** at;
  while (bytes[at++]! > 127);
  return bytes.subarray(at, at + size);
}

function doubleTextOf(value: number): string {
  const [mantissa = '', exponent] = Math.abs(value).toExponential().split('e');
  const digits = mantissa.replace('.', '');
  const point = Number(exponent) + 1;
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  if (point < -14 || (point > 15 && digits.length <= point)) return `${sign}${mantissa}e${point - 1}`;
  if (point <= 0) return `${sign}0.${'0'.repeat(-point)}${digits}`;
  return `${sign}${digits.slice(0, point).padEnd(point, '0')}.${digits.slice(point) || '0'}`;
}

function opaqueTextOf(type: number, bytes: Buffer): string {
  if (type === DECIMAL) {
    const metadata = { precision: bytes[0]!, decimals: bytes[1]! };
    return readMysqlValue(parserOf(bytes.subarray(2)), { type, metadata }) as string;
  }
  if (type === TIME) return `"${timeTextOf(bytes.readBigInt64LE(), 6)}"`;
  if (type !== DATE && type !== DATETIME && type !== TIMESTAMP)
    return `"base64:type${type}:${bytes.toString('base64').replace(/.{76}(?=.)/g, '$&\\n')}"`;
  const packed = bytes.readBigInt64LE();
  const days = Number(packed >> 41n);
  const date = `${padded(Math.floor((days >> 5) / 13), 4)}-${padded((days >> 5) % 13)}-${padded(days & 31)}`;
  return type === DATE ? `"${date}"` : `"${date} ${timeTextOf(BigInt.asUintN(41, packed), 6)}"`;
}

function padded(number: number, digits = 2): string {
  return String(number).padStart(digits, '0');
}
