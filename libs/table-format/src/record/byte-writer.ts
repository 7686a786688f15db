/** Writes Avro's binary encoding into a buffer that grows. */
export class ByteWriter {
  bytes = Buffer.allocUnsafe(1024);
  length = 0;

  /** The bytes written so far. The view is valid until the next write. */
  get written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  long(value: number | bigint): void {
    this.reserve(10);
    if (typeof value === 'number' && Math.abs(value) < 2 ** 52) {
      let rest = value < 0 ? -2 * value - 1 : 2 * value;
      for (; rest > 0x7f; rest = Math.floor(rest / 128)) this.bytes[this.length++] = (rest % 128) | 0x80;
      this.bytes[this.length++] = rest;
      return;
    }
    const whole = BigInt(value);
    let rest = (whole << 1n) ^ (whole >> 63n);
    for (; rest > 0x7fn; rest >>= 7n) this.bytes[this.length++] = Number(rest & 0x7fn) | 0x80;
    this.bytes[this.length++] = Number(rest);
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  float(value: number): void {
    this.reserve(4);
    this.length = this.bytes.writeFloatLE(value, this.length);
  }

  double(value: number): void {
    this.reserve(8);
    this.length = this.bytes.writeDoubleLE(value, this.length);
  }

  /** Writes a big-endian integer, as a log block uses to frame its records. */
  int32(value: number): void {
    this.reserve(4);
    this.length = this.bytes.writeInt32BE(value, this.length);
  }

  string(value: string): void {
    const size = Buffer.byteLength(value);
    this.long(size);
    this.reserve(size);
    this.length += this.bytes.write(value, this.length);
  }

  raw(source: Buffer, start = 0, end = source.length): void {
    this.reserve(end - start);
    this.length += source.copy(this.bytes, this.length, start, end);
  }

  private reserve(size: number): void {
    if (this.length + size <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.length + size, this.bytes.length * 2));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
  }
}
