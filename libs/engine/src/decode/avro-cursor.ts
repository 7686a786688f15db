import { viewOf } from '@laketender/table-format/parquet/thrift';

/**
 * Reads Avro's binary encoding. A long is left in two 32-bit halves, since a BigInt would be an allocation.
 */
export class AvroCursor {
  readonly bytes: Buffer;
  readonly view: DataView;
  at = 0;
  /** The offset at which reading must stop. */
  end: number;
  low = 0;
  high = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.end = bytes.length;
  }

  int(): number {
    const byte = this.bytes[this.at]!;
    if (!(byte < 0x80 && this.at < this.end)) return this.longerInt();
    this.at++;
    return (byte >> 1) ^ ((byte << 31) >> 31);
  }

  private longerInt(): number {
    const { bytes } = this;
    let byte = bytes[this.at++]!;
    let value = byte & 0x7f;
    for (let shift = 7; byte >= 0x80; shift += 7) {
      if (shift > 28) throw new Error('an int is too long');
      byte = bytes[this.at++]!;
      value |= (byte & 0x7f) << shift;
    }
    if (this.at > this.end) throw new Error('a value runs past the end of its record');
    return (value >>> 1) ^ ((value << 31) >> 31);
  }

  /** Reads a long into `low` and `high`. */
  long(): void {
    const { bytes } = this;
    let low = 0;
    let high = 0;
    let { at } = this;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (shift > 63) throw new Error('a long is too long');
      byte = bytes[at++]!;
      if (shift < 32) low |= (byte & 0x7f) << shift;
      if (shift >= 28) high |= shift === 28 ? (byte & 0x7f) >>> 4 : (byte & 0x7f) << (shift - 32);
    }
    this.at = at;
    if (at > this.end) throw new Error('a value runs past the end of its record');
    const sign = (low << 31) >> 31;
    this.low = ((low >>> 1) | (high << 31)) ^ sign;
    this.high = (high >>> 1) ^ sign;
  }

  /** Steps over `length` bytes, and returns the offset of the first. */
  take(length: number): number {
    const start = this.at;
    if (length < 0 || length > this.end - start) throw new Error('a value runs past the end of its record');
    this.at += length;
    return start;
  }

  /** How many items the next block of an array or map holds; 0 at its end. */
  itemCount(): number {
    const count = this.int();
    if (count < 0) this.long();
    return Math.abs(count);
  }
}
