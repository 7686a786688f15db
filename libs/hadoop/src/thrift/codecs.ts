import { int32 } from '../byte-reader.ts';
import { TYPES, type WireCollection, type WireStruct, type WireValue } from './binary-protocol.ts';

/** Converts between one Thrift type and its JavaScript value. */
export interface Codec<T> {
  type: number;
  toWire(value: T): WireValue;
  fromWire(value: WireValue): T;
}

export type ValueOf<C> = C extends Codec<infer T> ? T : never;

/** Each field's name, with its id and type. */
export type Fields = Record<string, readonly [id: number, codec: Codec<unknown>]>;

export type StructOf<F extends Fields> = { [Name in keyof F]?: ValueOf<F[Name][1]> | undefined };

/** Holds the fields that a struct's declaration lacks. A copy made with `...` keeps them. */
const UNKNOWN = Symbol('unknown fields');

function scalar<T>(type: number, toWire: (value: T) => Buffer, fromBytes: (bytes: Buffer) => T): Codec<T> {
  return { type, toWire, fromWire: (value) => fromBytes(value as Buffer) };
}

export const string = scalar<string>(TYPES.string, (text) => Buffer.from(text), String);
export const bool = scalar<boolean>(
  TYPES.bool,
  (value) => Buffer.from([Number(value)]),
  ([byte]) => byte !== 0,
);
export const i16 = scalar<number>(
  TYPES.i16,
  (value) => int32(value).subarray(2),
  (bytes) => bytes.readInt16BE(),
);
export const i32 = scalar<number>(TYPES.i32, int32, (bytes) => bytes.readInt32BE());
export const i64 = scalar<bigint>(
  TYPES.i64,
  (value) => {
    const bytes = Buffer.alloc(8);
    bytes.writeBigInt64BE(value);
    return bytes;
  },
  (bytes) => bytes.readBigInt64BE(),
);

export function list<T>(item: Codec<T>): Codec<T[]> {
  return {
    type: TYPES.list,
    toWire: (values) => ({ types: [item.type], items: values.map((value) => item.toWire(value)) }),
    fromWire: (value) => (value as WireCollection).items.map((each) => item.fromWire(each)),
  };
}

export const stringMap: Codec<Record<string, string>> = {
  type: TYPES.map,
  toWire: (entries) => ({
    types: [TYPES.string, TYPES.string],
    items: Object.entries(entries).flatMap((entry) => entry.map((text) => string.toWire(text))),
  }),
  fromWire(value) {
    const texts = (value as WireCollection).items.map((item) => string.fromWire(item));
    return Object.fromEntries(texts.flatMap((key, at) => (at % 2 === 0 ? [[key, texts[at + 1]!]] : [])));
  },
};

export function struct<const F extends Fields>(fields: F): Codec<StructOf<F>> {
  const declared = Object.entries(fields);
  return {
    type: TYPES.struct,
    toWire(value: Record<string, unknown> & { [UNKNOWN]?: WireStruct }) {
      const wire: WireStruct = new Map(value[UNKNOWN]);
      for (const [name, [id, codec]] of declared)
        if (value[name] !== undefined) wire.set(id, { type: codec.type, value: codec.toWire(value[name]) });
      return wire;
    },
    fromWire(value) {
      const unknown = new Map(value as WireStruct);
      const known: Record<string, unknown> = {};
      for (const [name, [id, codec]] of declared) {
        const field = unknown.get(id);
        if (field?.type !== codec.type) continue;
        known[name] = codec.fromWire(field.value);
        unknown.delete(id);
      }
      return (unknown.size > 0 ? { ...known, [UNKNOWN]: unknown } : known) as StructOf<F>;
    },
  };
}
