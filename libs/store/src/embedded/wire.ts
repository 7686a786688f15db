// The framing of PostgreSQL's protocol: a type byte, a length that counts itself, and a body.
// A connection's first messages have no type byte.
import type { Socket } from 'node:net';

export const SYNC = message('S');
export const ROLLBACK = message('Q', Buffer.from('ROLLBACK\0'));
export const ASK_FOR_PASSWORD = message('R', Buffer.from([0, 0, 0, 3]));
export const WRONG_PASSWORD = message(
  'E',
  Buffer.from('SFATAL\0C28P01\0Mpassword authentication failed\0\0'),
);

function message(type: string, body = Buffer.alloc(0)): Buffer {
  const header = Buffer.alloc(5, type);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

export function typeOf(message: Buffer): string {
  return message.toString('latin1', 0, 1);
}

export function bodyOf(message: Buffer): Buffer {
  return message.subarray(5);
}

export function* split(messages: Buffer): Generator<Buffer> {
  for (let start = 0; start < messages.length;) {
    const end = start + 1 + messages.readInt32BE(start + 1);
    yield messages.subarray(start, end);
    start = end;
  }
}

/**
 * Reads whole messages from a client. A read returns undefined if the client has gone, or sends
 * an invalid length.
 */
export class MessageReader {
  private readonly chunks: AsyncIterator<Buffer, undefined>;
  private unread = Buffer.alloc(0);

  constructor(socket: Socket) {
    this.chunks = socket[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  }

  untyped(maxLength: number): Promise<Buffer | undefined> {
    return this.read(0, maxLength);
  }

  typed(maxLength: number): Promise<Buffer | undefined> {
    return this.read(1, maxLength);
  }

  private async read(lengthAt: number, maxLength: number): Promise<Buffer | undefined> {
    if (!(await this.fill(lengthAt + 4))) return undefined;
    const length = this.unread.readInt32BE(lengthAt);
    if (length < 4 || length > maxLength || !(await this.fill(lengthAt + length))) return undefined;
    const whole = this.unread.subarray(0, lengthAt + length);
    this.unread = this.unread.subarray(whole.length);
    return whole;
  }

  private async fill(length: number): Promise<boolean> {
    const parts: Buffer[] = [this.unread];
    for (let have = this.unread.length; have < length;) {
      // A reset connection counts as an ordinary disconnect.
      const chunk = await this.chunks.next().then(
        ({ value }) => value,
        () => undefined,
      );
      if (chunk === undefined) return false;
      parts.push(chunk);
      have += chunk.length;
    }
    if (parts.length > 1) this.unread = Buffer.concat(parts);
    return true;
  }
}
