import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { ByteReader, counted, int32 } from '@laketender/hadoop/byte-reader';
import { openSocket, type ServerAddress } from '@laketender/hadoop/open-socket';

// ZooKeeper's client protocol. No client for Node has TLS or SASL, and a lock needs only a few of its requests.

const OPERATIONS = {
  create: 1,
  delete: 2,
  getData: 4,
  setData: 5,
  getChildren: 8,
  ping: 11,
  sasl: 102,
  close: -11,
};
export type Operation = keyof typeof OPERATIONS;

const ERRORS = new Map([
  [-101, 'NO_NODE'],
  [-102, 'NO_AUTH'],
  [-110, 'NODE_EXISTS'],
  [-112, 'SESSION_EXPIRED'],
  [-115, 'AUTH_FAILED'],
  [-118, 'SESSION_MOVED'],
  [-124, 'SESSION_CLOSED_REQUIRE_SASL_AUTH'],
]);
const PING_ID = -2;

/** What lets a session go on through another connection. */
export interface SessionState {
  id: Buffer;
  password: Buffer;
  /** The last change that we have seen. A server that is behind it does not take us. */
  zxid: Buffer;
  timeoutMs: number;
}

export interface Reply {
  /** ZooKeeper's name for why it refused the request. */
  code: string | undefined;
  body: Fields;
}

/** Reads the fields of a reply in turn. */
export class Fields {
  constructor(private rest: Buffer) {}

  take(length: number): Buffer {
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }

  int(): number {
    return this.take(4).readInt32BE();
  }

  /** A length of -1 stands for none. */
  bytes(): Buffer {
    return this.take(Math.max(0, this.int()));
  }
}

export function newSession(timeoutMs: number): SessionState {
  return { id: Buffer.alloc(8), password: Buffer.alloc(16), zxid: Buffer.alloc(8), timeoutMs };
}

/** One connection to one server. Its requests must take turns, and it is useless after one has failed. */
export class Connection {
  private readonly reader: ByteReader;
  private lastId = 0;

  private constructor(
    private readonly socket: Socket,
    private readonly session: SessionState,
    private readonly timeoutMs: number,
  ) {
    this.reader = new ByteReader(socket);
  }

  /** Begins or resumes the session, and updates its state. Returns null if it has expired. */
  static async open(
    server: ServerAddress,
    session: SessionState,
    { tls, timeoutMs }: { tls: ConnectionOptions | undefined; timeoutMs: number },
  ): Promise<Connection | null> {
    const connection = new Connection(await openSocket(server, { tls, timeoutMs }), session, timeoutMs);
    const greeting = [
      int32(0),
      session.zxid,
      int32(session.timeoutMs),
      session.id,
      counted(session.password),
      Buffer.alloc(1),
    ];
    const reply = await connection.exchange(greeting);
    reply.int();
    const granted = reply.int();
    if (granted > 0) {
      Object.assign(session, { timeoutMs: granted, id: reply.take(8), password: reply.bytes() });
      return connection;
    }
    connection.close();
    return null;
  }

  async request(operation: Operation, fields: Buffer[] = []): Promise<Reply> {
    const id = operation === 'ping' ? PING_ID : ++this.lastId;
    const body = await this.exchange([int32(id), int32(OPERATIONS[operation]), ...fields]);
    body.int();
    const zxid = body.take(8);
    if (zxid.readBigInt64BE() > this.session.zxid.readBigInt64BE()) this.session.zxid = zxid;
    const error = body.int();
    return { code: error === 0 ? undefined : (ERRORS.get(error) ?? `error ${error}`), body };
  }

  close(): void {
    this.socket.destroy();
  }

  private async exchange(fields: Buffer[]): Promise<Fields> {
    this.socket.ref().setTimeout(this.timeoutMs);
    this.socket.write(counted(Buffer.concat(fields)));
    try {
      return new Fields(await this.reader.counted());
    } catch (error) {
      this.close();
      throw error;
    } finally {
      this.socket.unref().setTimeout(0);
    }
  }
}
