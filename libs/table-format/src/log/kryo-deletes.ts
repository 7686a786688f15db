import { parsing, UnsupportedError } from '@laketender/common/errors';

// Before Hudi 0.14, a delete block holds a Java array as Kryo 4 serializes it: of keys in version 1 of the
// block, and of keys with ordering values in version 2. An object is its class, a reference and its fields in
// the order of their names. A class is the number under which it was registered, or else its name.

export type KryoOrdering =
  | { kind: 'Boolean'; value: boolean }
  | { kind: 'Int' | 'Float' | 'Double' | 'Date'; value: number }
  | { kind: 'Long' | 'TimestampMicros'; value: bigint }
  | { kind: 'String' | 'Utf8'; value: string }
  | { kind: 'Decimal'; value: bigint; scale: number };

export interface KryoDelete {
  key: string;
  partition: string | null;
  /** Null if the delete has no ordering value at all. Hudi's default is the int 0. */
  ordering: StoredOrdering | null;
}

/** An ordering value with its class and its bytes, from which it can be written again. */
export type StoredOrdering = KryoOrdering & { type: JavaClass; bytes: Buffer };

type JavaClass = number | string;

const KEY = 'org.apache.hudi.common.model.HoodieKey';
const DELETE = 'org.apache.hudi.common.model.DeleteRecord';
const NULL = 0;
/** As a class: a name follows. As a reference: the object follows. */
const NEW = 1;
/** Numbers of classes and of earlier objects are stored after `NULL` and `NEW`. */
const FIRST_NUMBER = 2;
const DAY_MS = 86_400_000;

/** Kryo's own numbers. It keeps no references to boxed primitives, which are all but `string`. */
const CLASS = { int: 0, string: 1, float: 2, boolean: 3, long: 7, double: 8 };
const LAST_BOXED = 8;
/** The number of Avro's `Utf8` in Hudi 0.12.2 and 0.12.3, and in 0.13. */
const UTF8_CLASSES = [10, 27];

export const DEFAULT_ORDERING: StoredOrdering = {
  kind: 'Int',
  value: 0,
  type: CLASS.int,
  bytes: Buffer.of(0),
};

/** Decodes the array of a delete block of either version. `file` is for messages. */
export function decodeKryoDeletes(bytes: Buffer, file: string): KryoDelete[] {
  return parsing(file, 'a delete block', () => new KryoReader(bytes, file).deletes());
}

/** Encodes the array of a delete block of version 2. */
export function encodeKryoDeletes(deletes: KryoDelete[]): Buffer {
  const names: string[] = [];
  const classOf = (type: JavaClass): Buffer[] => {
    if (typeof type === 'number') return [varint(type + FIRST_NUMBER)];
    const known = names.indexOf(type);
    return known >= 0
      ? [varint(NEW), varint(known)]
      : [varint(NEW), varint(names.push(type) - 1), textOf(type)];
  };
  const objectOf = (type: JavaClass): Buffer[] => [...classOf(type), ...(isBoxed(type) ? [] : [varint(NEW)])];
  const fieldOf = (text: string | null): Buffer[] =>
    text === null ? [varint(NULL)] : [varint(NEW), textOf(text)];
  return Buffer.concat([
    ...objectOf(arrayOf(DELETE)),
    varint(deletes.length + 1),
    ...deletes.flatMap(({ key, partition, ordering }) => [
      ...objectOf(DELETE),
      ...objectOf(KEY),
      ...fieldOf(partition),
      ...fieldOf(key),
      ...(ordering ? [...objectOf(ordering.type), ordering.bytes] : [varint(NULL)]),
    ]),
  ]);
}

class KryoReader {
  private at = 0;
  private readonly names: string[] = [];
  private readonly objects: unknown[] = [];

  constructor(
    private readonly bytes: Buffer,
    private readonly file: string,
  ) {}

  deletes(): KryoDelete[] {
    const type = this.javaClass();
    if (type !== arrayOf(DELETE) && type !== arrayOf(KEY)) throw new Error('it holds no array of deletes');
    const deletes = this.referenced(() => {
      const found: KryoDelete[] = [];
      for (let left = this.varint() - 1; left > 0; left--)
        found.push(type === arrayOf(KEY) ? { ...this.key(), ordering: DEFAULT_ORDERING } : this.delete());
      return found;
    });
    if (!deletes || this.at !== this.bytes.length) throw new Error('bytes follow the last delete');
    return deletes;
  }

  private delete(): KryoDelete {
    return this.instance(DELETE, () => ({ ...this.key(), ordering: this.ordering() }));
  }

  private key(): Omit<KryoDelete, 'ordering'> {
    return this.instance(KEY, () => {
      const partition = this.textField();
      const key = this.textField();
      if (key === null) throw new Error('a delete has no key');
      return { key, partition };
    });
  }

  private instance<T>(name: string, read: () => T): T {
    const found = this.javaClass() === name ? this.referenced(read) : null;
    if (found === null || typeof found !== 'object') throw new Error(`it lacks an object of ${name}`);
    return found;
  }

  private textField(): string | null {
    const found = this.referenced(() => this.stored(CLASS.string));
    if (found && found.kind !== 'String') throw new Error('a key is no string');
    return found ? found.value : null;
  }

  private ordering(): StoredOrdering | null {
    const type = this.javaClass();
    if (type === null) return null;
    const found = isBoxed(type) ? this.stored(type) : this.referenced(() => this.stored(type));
    if (found?.type !== type) throw new Error('an ordering value is not of its class');
    return found;
  }

  private stored(type: JavaClass): StoredOrdering {
    const start = this.at;
    return { ...this.value(type), type, bytes: this.bytes.subarray(start, this.at) };
  }

  private value(type: JavaClass): KryoOrdering {
    switch (type) {
      case CLASS.int:
        return { kind: 'Int', value: Number(signed(BigInt(this.varint()))) };
      case CLASS.long:
        return { kind: 'Long', value: signed(this.varlong()) };
      case CLASS.float:
        return { kind: 'Float', value: this.take(4).readFloatBE() };
      case CLASS.double:
        return { kind: 'Double', value: this.take(8).readDoubleBE() };
      case CLASS.boolean:
        return { kind: 'Boolean', value: this.byte() === 1 };
      case CLASS.string:
        return { kind: 'String', value: this.text() };
      case 'java.sql.Timestamp':
        return { kind: 'TimestampMicros', value: BigInt.asIntN(64, this.varlong()) * 1000n };
      case 'java.time.LocalDate':
        return {
          kind: 'Date',
          value: new Date(0).setUTCFullYear(this.varint() | 0, this.byte() - 1, this.byte()) / DAY_MS,
        };
      case 'java.math.BigDecimal': {
        const digits = this.take(this.varint() - 1);
        const value = BigInt.asIntN(digits.length * 8, BigInt(`0x0${digits.toString('hex')}`));
        return { kind: 'Decimal', value, scale: Number(signed(BigInt(this.varint()))) };
      }
    }
    if (UTF8_CLASSES.includes(type as number))
      return { kind: 'Utf8', value: this.take(this.varint() - 1).toString() };
    throw new UnsupportedError(
      `${this.file}: a Kryo delete block with an ordering value of the Java class ${type} is not supported.`,
    );
  }

  /** Reads an object, or returns the earlier one that the reference names. */
  private referenced<T>(read: () => T): T | null {
    const reference = this.varint();
    if (reference === NULL) return null;
    if (reference === NEW) {
      const position = this.objects.push(undefined) - 1;
      return (this.objects[position] = read());
    }
    const earlier = this.objects[reference - FIRST_NUMBER];
    if (earlier === undefined) throw new Error('a reference names no earlier object');
    return earlier as T;
  }

  private javaClass(): JavaClass | null {
    const number = this.varint();
    if (number !== NEW) return number === NULL ? null : number - FIRST_NUMBER;
    const id = this.varint();
    if (id > this.names.length) throw new Error('a class has no name');
    return (this.names[id] ??= this.text());
  }

  /** Short ASCII text has the high bit set in its last byte. Other text begins with such a byte, and a count. */
  private text(): string {
    const first = this.byte();
    const units: number[] = [];
    if (first < 0x80) {
      for (let byte = first; units.push(byte & 0x7f) && byte < 0x80;) byte = this.byte();
    } else {
      // The count is of UTF-16 units, plus one. Each unit is encoded by itself, as UTF-8 would encode it.
      const count = (first & 0x3f) + (first & 0x40 ? this.varint() * 0x40 : 0) - 1;
      while (units.length < count) {
        const lead = this.byte();
        const next = (): number => this.byte() & 0x3f;
        if (lead < 0x80) units.push(lead);
        else if (lead < 0xe0) units.push(((lead & 0x1f) << 6) | next());
        else units.push(((lead & 0x0f) << 12) | (next() << 6) | next());
      }
    }
    return units.map((unit) => String.fromCharCode(unit)).join('');
  }

  private varint(): number {
    return Number(BigInt.asUintN(32, this.varlong()));
  }

  /** Seven bits to a byte, the lowest first. A ninth byte holds eight. */
  private varlong(): bigint {
    let value = 0n;
    for (let shift = 0n; shift < 56n; shift += 7n) {
      const byte = this.byte();
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    return value | (BigInt(this.byte()) << 56n);
  }

  private byte(): number {
    return this.bytes.readUInt8(this.at++);
  }

  private take(length: number): Buffer {
    if (length < 0 || this.at + length > this.bytes.length) throw new Error('a value runs past its end');
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

function arrayOf(name: string): string {
  return `[L${name};`;
}

function isBoxed(type: JavaClass): boolean {
  return typeof type === 'number' && type !== CLASS.string && type <= LAST_BOXED;
}

/** Undoes the zigzag encoding. */
function signed(value: bigint): bigint {
  return (value >> 1n) ^ -(value & 1n);
}

function varint(value: number): Buffer {
  return value < 0x80
    ? Buffer.of(value)
    : Buffer.concat([Buffer.of((value & 0x7f) | 0x80), varint(value >>> 7)]);
}

/** Writes any text in the counted form, which Kryo reads whatever the characters. */
function textOf(text: string): Buffer {
  const count = text.length + 1;
  const bytes = count < 0x40 ? [0x80 | count] : [0xc0 | (count & 0x3f), ...varint(count >>> 6)];
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit < 0x80) bytes.push(unit);
    else if (unit < 0x800) bytes.push(0xc0 | (unit >> 6), 0x80 | (unit & 0x3f));
    else bytes.push(0xe0 | (unit >> 12), 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f));
  }
  return Buffer.from(bytes);
}
