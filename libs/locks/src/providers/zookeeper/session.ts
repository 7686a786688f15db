import { AddressNotAllowedError } from '@laketender/common/address-guard';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import { every, retry } from '@laketender/common/retry';
import { counted, int32 } from '@laketender/hadoop/byte-reader';
import { LockError } from '../../lock.ts';
import {
  Connection,
  newSession,
  type Fields,
  type Operation,
  type Reply,
  type SessionState,
} from './connection.ts';
import { authenticate, tlsOptionsFor } from './security.ts';
import type { ZooKeeperLockSpec } from './spec.ts';

/** ZooKeeper refused a request. `code` is its name for the cause, such as `NO_NODE`. */
class ZooKeeperError extends LockError {
  readonly code: string;

  constructor(servers: string, path: string, code: string) {
    const advice = /AUTH/.test(code)
      ? " Check the lock's security, and what the node's ACL allows our identity."
      : '';
    super(`ZooKeeper at ${servers} answered ${code} for ${path}.${advice}`);
    this.code = code;
  }
}

const PERSISTENT = 0;
const EPHEMERAL_SEQUENTIAL = 3;
const ANY_VERSION = int32(-1);
const NO_WATCH = Buffer.alloc(1);
/** All permissions for anyone, as Curator's nodes have. */
const OPEN_ACL = [int32(1), int32(31), counted(Buffer.from('world')), counted(Buffer.from('anyone'))];
const MAX_ATTEMPTS = 3;
const RECONNECT_MS = 100;

/** A ZooKeeper session, whose ephemeral nodes end with it. A request is retried if the connection breaks. */
export class ZooKeeperSession {
  private readonly servers: string[];
  private readonly state: SessionState;
  /** How long one attempt may take. By default, all of them take as long as Hudi waits for a connection. */
  private readonly attemptTimeoutMs: number;
  private connection: Connection | undefined;
  private lastRequest: Promise<unknown> = Promise.resolve();
  private pinging: NodeJS.Timeout | undefined;
  private isOver = false;

  /** Connects at the first request. */
  constructor(
    private readonly ensemble: Pick<ZooKeeperLockSpec, 'servers' | 'security'>,
    sessionMs: number,
  ) {
    this.servers = ensemble.servers.split(',');
    this.state = newSession(sessionMs);
    this.attemptTimeoutMs = sessionMs / 4 / MAX_ATTEMPTS;
  }

  /** Creates only the nodes that are missing, since we may have no right to create those above them. */
  async makePath(path: string): Promise<void> {
    try {
      await this.create(path, Buffer.alloc(0), PERSISTENT);
    } catch (error) {
      if (!(error instanceof ZooKeeperError) || !['NO_NODE', 'NODE_EXISTS'].includes(error.code)) throw error;
      if (error.code === 'NODE_EXISTS') return;
      await this.makePath(path.slice(0, path.lastIndexOf('/')));
      await this.makePath(path);
    }
  }

  /** Creates an ephemeral sequential node. A retry can leave a second node, which also ends with the session. */
  enqueue(prefix: string, data: Buffer): Promise<void> {
    return this.create(prefix, data, EPHEMERAL_SEQUENTIAL);
  }

  async children(path: string): Promise<string[]> {
    const reply = await this.request('getChildren', path, [NO_WATCH]);
    return Array.from({ length: reply.int() }, () => reply.bytes().toString());
  }

  async read(path: string): Promise<Buffer> {
    return (await this.request('getData', path, [NO_WATCH])).bytes();
  }

  async write(path: string, data: Buffer): Promise<void> {
    await this.request('setData', path, [counted(data), ANY_VERSION]);
  }

  async remove(path: string): Promise<void> {
    await this.request('delete', path, [ANY_VERSION]);
  }

  /**
   * Closes the session, leaving no timer or socket open. If the server does not receive the close, the
   * session ends when it times out.
   */
  async close(): Promise<void> {
    this.isOver = true;
    clearTimeout(this.pinging);
    await this.lastRequest;
    await Promise.allSettled([this.connection?.request('close')]);
    this.disconnect();
  }

  private async create(path: string, data: Buffer, mode: number): Promise<void> {
    await this.request('create', path, [counted(data), ...OPEN_ACL, int32(mode)]);
  }

  private async request(operation: Operation, path: string, fields: Buffer[]): Promise<Fields> {
    const reply = await this.inTurn(operation, [counted(Buffer.from(path)), ...fields]);
    if (reply && reply.code === undefined) return reply.body;
    throw new ZooKeeperError(this.ensemble.servers, path, reply?.code ?? 'SESSION_EXPIRED');
  }

  /** Returns null if the session is over. */
  private inTurn(operation: Operation, fields: Buffer[]): Promise<Reply | null> {
    const reply = this.lastRequest.then(() => this.send(operation, fields));
    this.lastRequest = Promise.allSettled([reply]).then(() => this.pingLater());
    return reply;
  }

  private pingLater(): void {
    clearTimeout(this.pinging);
    if (this.isOver) return;
    // A ping that fails is followed by another, and the next request reports the cause.
    const ping = (): void => void Promise.allSettled([this.inTurn('ping', [])]);
    this.pinging = setTimeout(ping, this.state.timeoutMs / 4).unref();
  }

  private async send(operation: Operation, fields: Buffer[]): Promise<Reply | null> {
    const tryNextServer = async (): Promise<Reply | null> => {
      try {
        return (await (await this.connected())?.request(operation, fields)) ?? null;
      } catch (error) {
        this.disconnect();
        this.servers.push(this.servers.shift()!);
        throw error;
      }
    };
    const shouldRetry = (error: unknown): boolean => !(error instanceof LaketenderError);
    const attempt = (): Promise<Reply | null> =>
      retry(tryNextServer, { shouldRetry, backoff: every(RECONNECT_MS), timeoutMs: this.attemptTimeoutMs });
    try {
      // The timeout is counted in attempts, not elapsed time, so that a process that was frozen does not blame the
      // server.
      return await retry(attempt, { shouldRetry, maxAttempts: MAX_ATTEMPTS });
    } catch (cause) {
      if (cause instanceof LaketenderError && !(cause instanceof AddressNotAllowedError)) throw cause;
      const advice =
        cause instanceof AddressNotAllowedError
          ? cause.message
          : `Check the address, the network and the lock's security (${messageOf(cause)}).`;
      throw new LockError(`ZooKeeper at ${this.ensemble.servers} cannot be reached. ${advice}`, { cause });
    }
  }

  private async connected(): Promise<Connection | undefined> {
    if (this.isOver) return undefined;
    if (this.connection) return this.connection;
    const { security } = this.ensemble;
    const [host = '', port] = this.servers[0]!.split(':');
    const options = { tls: await tlsOptionsFor(security), timeoutMs: this.attemptTimeoutMs };
    this.connection = (await Connection.open({ host, port: Number(port) }, this.state, options)) ?? undefined;
    if (this.connection) await authenticate(this.connection, security, host);
    else this.isOver = true;
    return this.connection;
  }

  private disconnect(): void {
    this.connection?.close();
    this.connection = undefined;
  }
}
