import { createHmac } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import { guardedLookup } from '@laketender/common/address-guard';
import type { RocketMqSource } from '@laketender/contracts/ingestion-sources';

// Implements RocketMQ's remoting protocol. The client for Node speaks only to the proxy, which cannot read
// from an offset.

export interface Reply {
  code: number;
  remark?: string;
  extFields?: Record<string, string>;
  body: Buffer;
}

const PROTOCOL_VERSION = 475;
const TIMEOUT_MS = 20_000;
const MAX_FRAME_BYTES = 64 * 1024 * 1024;
const IS_REPLY = 1;

/** A connection to a name server or a broker. It never reconnects after a failure. */
export class Remoting {
  failure: Error | undefined;
  private readonly socket: Socket;
  private readonly waiting = new Map<number, (reply: Reply | Error) => void>();
  private received: Buffer = Buffer.alloc(0);
  private requests = 0;

  constructor(
    private readonly address: string,
    private readonly keys: Pick<RocketMqSource, 'accessKey' | 'secretKey'>,
  ) {
    const at = address.lastIndexOf(':');
    this.socket = connect({
      host: address.slice(0, at).replace(/^\[|\]$/g, ''),
      port: Number(address.slice(at + 1)),
      noDelay: true,
      lookup: guardedLookup(),
    });
    this.socket.on('data', (bytes: Buffer) => this.receive(bytes));
    this.socket.on('error', (error) => this.fail(error));
    this.socket.on('close', () => this.fail(new Error(`${address} closed the connection.`)));
  }

  request(
    code: number,
    fields: Record<string, string | number | bigint>,
    body: Buffer = Buffer.alloc(0),
  ): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure);
    const opaque = this.requests++ % 2 ** 31;
    const extFields = this.signed(
      Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, String(value)])),
      body,
    );
    const header = Buffer.from(
      JSON.stringify({ code, language: 'OTHER', version: PROTOCOL_VERSION, opaque, flag: 0, extFields }),
    );
    const lengths = Buffer.alloc(8);
    lengths.writeInt32BE(4 + header.length + body.length);
    lengths.writeInt32BE(header.length, 4);
    this.socket.write(Buffer.concat([lengths, header, body]));
    return new Promise((resolve, reject) => {
      const limit = setTimeout(
        () => this.fail(new Error(`${this.address} did not answer in ${TIMEOUT_MS / 1000} s.`)),
        TIMEOUT_MS,
      );
      this.waiting.set(opaque, (reply) => {
        clearTimeout(limit);
        this.waiting.delete(opaque);
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      });
    });
  }

  close(): void {
    this.socket.destroy();
  }

  /** The signature covers the fields' values in the order of their names, and the body. */
  private signed(fields: Record<string, string>, body: Buffer): Record<string, string> {
    const { accessKey, secretKey = '' } = this.keys;
    if (accessKey === undefined) return fields;
    const all: Record<string, string> = { ...fields, AccessKey: accessKey };
    const content = Object.keys(all)
      .sort()
      .map((name) => all[name])
      .join('');
    return { ...all, Signature: createHmac('sha1', secretKey).update(content).update(body).digest('base64') };
  }

  private receive(bytes: Buffer): void {
    this.received = Buffer.concat([this.received, bytes]);
    try {
      while (this.received.length >= 8) {
        const [end, bodyAt] = [4 + this.received.readUInt32BE(), 8 + this.received.readUInt32BE(4)];
        if (end > MAX_FRAME_BYTES || bodyAt > end) throw new Error('its frame has impossible lengths');
        if (this.received.length < end) return;
        const header = JSON.parse(this.received.toString('utf8', 8, bodyAt)) as Omit<Reply, 'body'> & {
          opaque: number;
          flag: number;
        };
        if (header.flag & IS_REPLY)
          this.waiting.get(header.opaque)?.({ ...header, body: this.received.subarray(bodyAt, end) });
        this.received = this.received.subarray(end);
      }
    } catch (cause) {
      this.fail(new Error(`${this.address} does not answer as RocketMQ does.`, { cause }));
    }
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.socket.destroy();
    for (const settle of [...this.waiting.values()]) settle(this.failure);
  }
}
