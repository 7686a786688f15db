/** The subset of Protocol Buffers that an HFile's trailer and file info use. */
export type ProtoField = [number: number, value: number | Buffer];

const VARINT = 0;
const LENGTH_DELIMITED = 2;

/** Reads a length-prefixed message. Throws a RangeError if the bytes are not such a message. */
export function readDelimitedMessage(bytes: Buffer): ProtoField[] {
  return readMessage(takeDelimited({ bytes, at: 0 }));
}

export function readMessage(bytes: Buffer): ProtoField[] {
  const cursor = { bytes, at: 0 };
  const fields: ProtoField[] = [];
  while (cursor.at < bytes.length) {
    const tag = takeVarint(cursor);
    const number = Math.floor(tag / 8);
    const wireType = tag % 8;
    if (wireType === VARINT) fields.push([number, takeVarint(cursor)]);
    else if (wireType === LENGTH_DELIMITED) fields.push([number, takeDelimited(cursor)]);
    else throw new RangeError(`protobuf field ${number} has wire type ${wireType}`);
  }
  return fields;
}

export function writeDelimitedMessage(fields: ProtoField[]): Buffer {
  const message = writeMessage(fields);
  return Buffer.concat([varint(message.length), message]);
}

export function writeMessage(fields: ProtoField[]): Buffer {
  return Buffer.concat(
    fields.flatMap(([number, value]) =>
      typeof value === 'number'
        ? [varint(number * 8 + VARINT), varint(value)]
        : [varint(number * 8 + LENGTH_DELIMITED), varint(value.length), value],
    ),
  );
}

interface Cursor {
  bytes: Buffer;
  at: number;
}

function takeVarint(cursor: Cursor): number {
  let value = 0;
  for (let shift = 0; shift < 70; shift += 7) {
    const byte = cursor.bytes[cursor.at++];
    if (byte === undefined) break;
    value += (byte & 0x7f) * 2 ** shift;
    if (byte < 0x80) return value;
  }
  throw new RangeError('a protobuf number has no end');
}

function takeDelimited(cursor: Cursor): Buffer {
  const length = takeVarint(cursor);
  if (length > cursor.bytes.length - cursor.at) {
    throw new RangeError(`a protobuf length of ${length} runs past the end`);
  }
  cursor.at += length;
  return cursor.bytes.subarray(cursor.at - length, cursor.at);
}

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest >= 0x80n; rest >>= 7n) bytes.push(Number(rest & 0x7fn) | 0x80);
  return Buffer.from([...bytes, Number(rest)]);
}
