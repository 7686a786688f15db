const Type = {
  stop: 0,
  true: 1,
  false: 2,
  byte: 3,
  i16: 4,
  i32: 5,
  i64: 6,
  double: 7,
  binary: 8,
  list: 9,
  struct: 12,
};
/** The offsets of a field's header, of its value, and of what follows it. */
interface FieldPlace {
  header: number;
  start: number;
  end: number;
}

const MAX_DEPTH = 16;
const MAX_VARINT_BYTES = 10;

/**
 * Throws unless the bytes begin with a whole struct in Thrift's compact encoding. Call it before decoding,
 * since the Thrift libraries allocate a list by its stated length. The check itself allocates nothing.
 */
export function checkThriftLengths(bytes: Uint8Array): void {
  new ThriftWalker(bytes).skip(Type.struct, 0);
}

/** Like `checkThriftLengths`. Returns where the struct's list with this field number lies, if it has one. */
export function findThriftList(bytes: Uint8Array, field: number): FieldPlace | undefined {
  return new ThriftWalker(bytes).findList(field);
}

class ThriftWalker {
  private at = 0;

  constructor(private readonly bytes: Uint8Array) {}

  findList(field: number): FieldPlace | undefined {
    let found;
    for (let number = 0, lead = this.take(1); (lead & 0x0f) !== Type.stop; lead = this.take(1)) {
      const header = this.at - 1;
      number = lead >> 4 === 0 ? this.varint() / 2 : number + (lead >> 4);
      const start = this.at;
      if ((lead & 0x0f) > Type.false) this.skip(lead & 0x0f, 1);
      if (number === field && (lead & 0x0f) === Type.list) found = { header, start, end: this.at };
    }
    return found;
  }

  skip(type: number, depth: number): void {
    if (depth > MAX_DEPTH) throw new Error('Thrift values are nested too deep');
    if (type === Type.struct) {
      for (let lead = this.take(1); (lead & 0x0f) !== Type.stop; lead = this.take(1)) {
        if (lead >> 4 === 0) this.varint();
        // A boolean field keeps its value in its type, whereas each boolean in a list takes a byte.
        if ((lead & 0x0f) > Type.false) this.skip(lead & 0x0f, depth + 1);
      }
    } else if (type === Type.list) {
      const lead = this.take(1);
      for (let left = lead >> 4 === 15 ? this.varint() : lead >> 4; left > 0; left--)
        this.skip(lead & 0x0f, depth + 1);
    } else if (type >= Type.true && type <= Type.byte) this.take(1);
    else if (type >= Type.i16 && type <= Type.i64) this.varint();
    else if (type === Type.double) this.take(8);
    else if (type === Type.binary) this.take(this.varint());
    else throw new Error(`Parquet has no Thrift type ${type}`);
  }

  private take(length: number): number {
    if (length > this.bytes.length - this.at) throw new Error('a Thrift value runs past the end');
    this.at += length;
    return this.bytes[this.at - length] ?? 0;
  }

  private varint(): number {
    for (let value = 0, scale = 1, size = 0; size < MAX_VARINT_BYTES; size++, scale *= 128) {
      const byte = this.take(1);
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new Error('a Thrift number has no end');
  }
}
