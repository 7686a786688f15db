import type { Socket } from 'node:net';
import { ByteReader, counted } from '../byte-reader.ts';
import { KerberosError } from '../kerberos/gssapi.ts';
import { SaslClient } from '../kerberos/sasl.ts';
import { openSocket, type ServerAddress } from '../open-socket.ts';
import { encodeCall, readReply, type WireStruct } from './binary-protocol.ts';

const SASL = { start: 1, ok: 2, complete: 5 };

/** One Thrift connection, plain or through SASL. Its calls must take turns, and it is useless after one has failed. */
export class ThriftConnection {
  private constructor(
    private readonly socket: Socket,
    private readonly reader: ByteReader,
    private readonly sasl: SaslClient | undefined,
  ) {}

  /** With the server's Kerberos `principal`, the connection is authenticated. */
  static async open(server: ServerAddress, principal: string | undefined): Promise<ThriftConnection> {
    const socket = await openSocket(server);
    const reader = new ByteReader(socket);
    if (principal === undefined) return new ThriftConnection(socket, reader, undefined);
    let sasl: SaslClient | undefined;
    try {
      sasl = await SaslClient.open(principal, server.host);
      await authenticate(socket, reader, sasl);
      return new ThriftConnection(socket, new ByteReader(framesOf(reader, sasl)), sasl);
    } catch (error) {
      socket.destroy();
      sasl?.close();
      throw error;
    }
  }

  async call(method: string, parameters: WireStruct, timeoutMs: number): ReturnType<typeof readReply> {
    const message = encodeCall(method, parameters);
    this.socket.ref().setTimeout(timeoutMs);
    this.socket.write(this.sasl ? counted(this.sasl.wrap(message)) : message);
    const reply = await readReply(this.reader);
    this.socket.unref().setTimeout(0);
    return reply;
  }

  close(): void {
    this.socket.destroy();
    this.sasl?.close();
  }
}

async function authenticate(socket: Socket, reader: ByteReader, sasl: SaslClient): Promise<void> {
  const send = (status: number, payload: Buffer): void =>
    void socket.write(Buffer.concat([Buffer.from([status]), counted(payload)]));
  const first = await sasl.respond();
  send(SASL.start, Buffer.from('GSSAPI'));
  send(SASL.ok, first);
  for (;;) {
    const status = (await reader.take(1)).readUInt8();
    const payload = await reader.counted();
    if (status === SASL.complete && sasl.isComplete) return;
    if (status !== SASL.ok)
      throw new KerberosError(`The server refused our Kerberos identity: ${payload.toString()}`);
    const response = await sasl.respond(payload);
    send(sasl.isComplete ? SASL.complete : SASL.ok, response);
  }
}

async function* framesOf(reader: ByteReader, sasl: SaslClient): AsyncIterable<Buffer> {
  for (;;) yield sasl.unwrap(await reader.counted());
}
