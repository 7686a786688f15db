import { LaketenderError } from '@laketender/common/errors';
import type { TimeUnit } from '@laketender/table-format/avro/table-schema';
import type { Bounds } from '@laketender/table-format/parquet/thrift';
import { Physical, type Leaf } from './parquet-schema.ts';

/**
 * Turns DuckDB's PLAIN values of a column, and its bounds, into the physical type that the Avro schema asks
 * for.
 */
export interface ValueConverter {
  values(plain: Buffer): Buffer;
  bounds(bounds: Bounds): Bounds | undefined;
}

const UNCHANGED: ValueConverter = { values: (plain) => plain, bounds: (bounds) => bounds };
const STAGED_DECIMAL_WIDTHS = new Map<number, number>([
  [Physical.int32, 4],
  [Physical.int64, 8],
  [Physical.fixed, 16],
]);
const NANOS_PER_DAY = 86_400_000_000_000n;
const JULIAN_DAY_OF_1970 = 2_440_588n;

export function converterFor(leaf: Leaf, stagedType: number): ValueConverter {
  const { type } = leaf;
  const width = STAGED_DECIMAL_WIDTHS.get(stagedType);
  if (type.kind === 'decimal' && width !== undefined) return decimalConverter(leaf, width, type.size);
  if (type.kind === 'fixed' && stagedType === Physical.bytes) {
    return {
      values: (plain) => withoutLengths(leaf, plain, type.size),
      bounds: (bounds) => (bounds.minIsExact && bounds.maxIsExact ? bounds : undefined),
    };
  }
  if (type.kind === 'timestamp' && type.int96 && stagedType === Physical.int64)
    return { values: (plain) => toInt96(plain, type.unit), bounds: () => undefined };
  if (stagedType === leaf.physicalType) return UNCHANGED;
  throw new LaketenderError(`The column ${leaf.path.join('.')} was staged with the wrong physical type.`);
}

/** Fills in `value` for every row of a string column that was staged as empty strings. */
export function constantConverter(value: string): ValueConverter {
  const bytes = Buffer.from(value);
  const one = Buffer.concat([Buffer.alloc(4), bytes]);
  one.writeUInt32LE(bytes.length);
  return {
    values: (plain) => Buffer.alloc((plain.length / 4) * one.length, one),
    bounds: () => ({ min: bytes, max: bytes, minIsExact: true, maxIsExact: true }),
  };
}

/** DuckDB stores a decimal as a little-endian int or long, or in 16 big-endian bytes. */
function decimalConverter(leaf: Leaf, width: number, size: number | null): ValueConverter {
  const fixed = (plain: Buffer): Buffer => toBigEndian(leaf, plain, width, size ?? width);
  return {
    values: (plain) => (size === null ? withLengths(fixed(plain), width) : fixed(plain)),
    bounds: (bounds) => ({
      ...bounds,
      min: fixed(Buffer.from(bounds.min)),
      max: fixed(Buffer.from(bounds.max)),
    }),
  };
}

function toBigEndian(leaf: Leaf, plain: Buffer, width: number, size: number): Buffer {
  const count = plain.length / width;
  const out = Buffer.allocUnsafe(count * size);
  const [lowest, step] = width === 16 ? [15, -1] : [0, 1];
  const kept = Math.min(width, size);
  for (let value = 0; value < count; value++) {
    const from = value * width + lowest;
    const last = value * size + size - 1;
    for (let i = 0; i < kept; i++) out[last - i] = plain[from + i * step]!;
    const sign = out[last - kept + 1]! & 0x80 ? 0xff : 0;
    for (let i = kept; i < size; i++) out[last - i] = sign;
    for (let i = kept; i < width; i++) {
      if (plain[from + i * step] !== sign)
        throw new LaketenderError(`A value of ${leaf.path.join('.')} has too many digits.`);
    }
  }
  return out;
}

/** Converts timestamps to INT96: the nanoseconds of the day, and then the Julian day. */
function toInt96(plain: Buffer, unit: TimeUnit): Buffer {
  const out = Buffer.allocUnsafe((plain.length / 8) * 12);
  for (let from = 0, to = 0; from < plain.length; from += 8, to += 12) {
    const nanos =
      plain.readBigInt64LE(from) * (unit === 'millis' ? 1_000_000n : 1000n) +
      JULIAN_DAY_OF_1970 * NANOS_PER_DAY;
    out.writeBigInt64LE(nanos % NANOS_PER_DAY, to);
    out.writeInt32LE(Number(nanos / NANOS_PER_DAY), to + 8);
  }
  return out;
}

/** Encodes each value as a byte array: its length, and then the fewest bytes that hold it. */
function withLengths(values: Buffer, width: number): Buffer {
  const out = Buffer.allocUnsafe((values.length / width) * (width + 4));
  let size = 0;
  for (let end = width; end <= values.length; end += width) {
    let start = end - width;
    while (start < end - 1 && values[start] === (values[start + 1]! & 0x80 ? 0xff : 0)) start++;
    size = out.writeUInt32LE(end - start, size);
    while (start < end) out[size++] = values[start++]!;
  }
  return out.subarray(0, size);
}

function withoutLengths(leaf: Leaf, plain: Buffer, size: number): Buffer {
  const out = Buffer.allocUnsafe(plain.length);
  let length = 0;
  for (let at = 0; at < plain.length; at += 4 + size) {
    if (plain.readUInt32LE(at) !== size)
      throw new LaketenderError(`A value of ${leaf.path.join('.')} does not have ${size} bytes.`);
    length += plain.copy(out, length, at + 4, at + 4 + size);
  }
  return out.subarray(0, length);
}
