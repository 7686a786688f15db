import { counted, int32, type ByteReader } from '../byte-reader.ts';

// Thrift's binary protocol, without a schema. A struct that is read and written again keeps the fields that we do
// not know, which generated code would drop from a newer metastore's table.

export const TYPES = {
  bool: 2,
  byte: 3,
  double: 4,
  i16: 6,
  i32: 8,
  i64: 10,
  string: 11,
  struct: 12,
  map: 13,
  set: 14,
  list: 15,
};
const STOP = 0;
const VERSION = 0x8001;
const CALL = 1;
const EXCEPTION = 3;
const FIXED_WIDTHS = new Map([
  [TYPES.bool, 1],
  [TYPES.byte, 1],
  [TYPES.i16, 2],
  [TYPES.i32, 4],
  [TYPES.i64, 8],
  [TYPES.double, 8],
]);

/** A scalar is kept as its bytes. */
export type WireValue = Buffer | WireStruct | WireCollection;
export type WireStruct = Map<number, { type: number; value: WireValue }>;

/** A list or a set has one type. A map has two, and its keys and values alternate. */
export interface WireCollection {
  types: number[];
  items: WireValue[];
}

export function encodeCall(method: string, parameters: WireStruct): Buffer {
  const header = Buffer.from([VERSION >> 8, VERSION & 0xff, 0, CALL]);
  return Buffer.concat([header, counted(Buffer.from(method)), int32(0), encode(TYPES.struct, parameters)]);
}

/** With `isFailure`, the struct is Thrift's own exception, such as for an unknown method. */
export async function readReply(reader: ByteReader): Promise<{ isFailure: boolean; body: WireStruct }> {
  const header = await reader.take(4);
  if (header.readUInt16BE() !== VERSION)
    throw new Error("the server does not speak Thrift's binary protocol");
  // The method's name and the sequence number are not needed, since calls take turns.
  await reader.counted();
  await reader.take(4);
  return { isFailure: header[3] === EXCEPTION, body: await readStruct(reader) };
}

function encode(type: number, value: WireValue): Buffer {
  if (Buffer.isBuffer(value)) return type === TYPES.string ? counted(value) : value;
  if (value instanceof Map) {
    const fields = [...value].flatMap(([id, field]) => [
      Buffer.from([field.type, id >> 8, id & 0xff]),
      encode(field.type, field.value),
    ]);
    return Buffer.concat([...fields, Buffer.from([STOP])]);
  }
  const { types, items } = value;
  const encoded = items.map((item, position) => encode(types[position % types.length]!, item));
  return Buffer.concat([Buffer.from(types), int32(items.length / types.length), ...encoded]);
}

function read(reader: ByteReader, type: number): Promise<WireValue> {
  const width = FIXED_WIDTHS.get(type);
  if (width !== undefined) return reader.take(width);
  if (type === TYPES.string) return reader.counted();
  if (type === TYPES.struct) return readStruct(reader);
  if (type === TYPES.list || type === TYPES.set) return readCollection(reader, 1);
  if (type === TYPES.map) return readCollection(reader, 2);
  throw new Error(`the server sent the unknown Thrift type ${type}`);
}

async function readStruct(reader: ByteReader): Promise<WireStruct> {
  const fields: WireStruct = new Map();
  for (;;) {
    const type = (await reader.take(1)).readUInt8();
    if (type === STOP) return fields;
    const id = (await reader.take(2)).readInt16BE();
    fields.set(id, { type, value: await read(reader, type) });
  }
}

async function readCollection(reader: ByteReader, typeCount: number): Promise<WireCollection> {
  const types = [...(await reader.take(typeCount))];
  const items: WireValue[] = [];
  for (let left = await reader.count(); left > 0; left--)
    for (const type of types) items.push(await read(reader, type));
  return { types, items };
}
