/** The other end closed the connection before all that we waited for had come. */
function closedError(): Error {
  return Object.assign(new Error('the server closed the connection'), { code: 'ECONNRESET' });
}

/** Takes exact numbers of bytes from a stream of chunks. */
export class ByteReader {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.chunks = chunks[Symbol.asyncIterator]();
  }

  async take(length: number): Promise<Buffer> {
    if (this.rest.length < length) await this.fill(length);
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }

  /** Reads a count of 32 bits. One above `max` shows that the server speaks another protocol. */
  async count(max = 2 ** 28): Promise<number> {
    const count = (await this.take(4)).readInt32BE();
    if (count < 0 || count > max) throw new Error(`the server sent a length of ${count}`);
    return count;
  }

  /** Reads bytes that follow their count. */
  async counted(): Promise<Buffer> {
    return this.take(await this.count());
  }

  private async fill(length: number): Promise<void> {
    const parts = [this.rest];
    for (let size = this.rest.length; size < length;) {
      const next = await this.chunks.next();
      if (next.done) throw closedError();
      parts.push(next.value);
      size += next.value.length;
    }
    this.rest = Buffer.concat(parts);
  }
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function counted(bytes: Buffer): Buffer {
  return Buffer.concat([int32(bytes.length), bytes]);
}
