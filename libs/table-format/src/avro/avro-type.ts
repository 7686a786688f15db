import avro from 'avsc';
import { boundCollections, type Reader } from './bounded-collections.ts';

boundCollections();

export type AvroType = avro.Type;

/**
 * How longs are decoded. Longs in table data must stay exact, while the sizes and counts in timeline files
 * are handier as numbers.
 */
export type Longs = 'bigint' | 'number';

const CACHE_LIMIT = 256;
const cache = new Map<string, AvroType>();

/** Compiles a schema, given as JSON text or as an object. Logical types come back as their raw values. */
export function avroTypeOf(schema: string | object, longs: Longs = 'bigint'): AvroType {
  const text = typeof schema === 'string' ? schema : JSON.stringify(schema);
  let type = cache.get(longs + text);
  if (!type) {
    const long = LONG_TYPES[longs];
    type = avro.Type.forSchema(JSON.parse(text) as avro.Schema, {
      // The registry alone would miss a long that carries a logical type.
      typeHook: (node) =>
        node === 'long' || (node as { type?: unknown }).type === 'long' ? long : undefined,
    });
    if (cache.size >= CACHE_LIMIT) cache.clear();
    cache.set(longs + text, type);
  }
  return type;
}

const LONG_TYPES = {
  bigint: longType('bigint', (value) => value),
  number: readingSmallOnesDirectly(longType('number', Number)),
};

/**
 * avsc allocates a buffer for each long of a custom type. Its built-in reader does not, but is inexact for
 * huge values, so it is used only for small ones.
 */
function readingSmallOnesDirectly(type: AvroType): AvroType {
  const read: Reader['_read'] = (tap) => {
    const { pos } = tap;
    const value = tap.readLong();
    if (Math.abs(value) < 2 ** 50) return value;
    tap.pos = pos;
    return (type as unknown as Reader)._read(tap);
  };
  return Object.create(type, { _read: { value: read } }) as AvroType;
}

function longType(kind: Longs, fromBigInt: (value: bigint) => bigint | number): AvroType {
  return avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => fromBigInt(bytes.readBigInt64LE()),
    toBuffer: (value: bigint | number) => {
      const bytes = Buffer.alloc(8);
      bytes.writeBigInt64LE(BigInt(value));
      return bytes;
    },
    fromJSON: (value: number) => fromBigInt(BigInt(value)),
    toJSON: Number,
    isValid: (value: unknown) => typeof value === kind,
    compare: (a: bigint | number, b: bigint | number) => (a === b ? 0 : a < b ? -1 : 1),
  });
}
