import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { AddressNotAllowedError, guardedLookup } from '@laketender/common/address-guard';
import type { Client } from 'node-zookeeper-client';
import { LockError } from '../../lock.ts';

type Reply<T> = (error: object | null, value: T) => void;

/**
 * The client's own `close` ends neither a reconnection nor a socket to a silent server, so we use its
 * internal connection manager.
 */
interface ConnectionManager extends EventEmitter {
  socket?: Socket;
  connectTimeoutHandler: NodeJS.Timeout | null;
  findNextServer(connect: (server: object) => void): void;
}

/** ZooKeeper refused a request. `code` is its name for the cause, such as `NO_NODE`. */
class ZooKeeperError extends LockError {
  readonly code: string;

  constructor(servers: string, path: string, code: string) {
    super(`ZooKeeper at ${servers} answered ${code} for ${path}.`);
    this.code = code;
  }
}

const EPHEMERAL_SEQUENTIAL = 3;
const POLL_MS = 10;

/** A ZooKeeper session, whose ephemeral nodes end with it. A request is retried if the connection breaks. */
export class ZooKeeperSession {
  private readonly servers: string;
  private readonly client: Client;
  private readonly manager: ConnectionManager;
  /** How long a request may take. By default as long as Hudi waits for a connection. */
  private readonly patienceMs: number;
  private state: 'connecting' | 'connected' | 'expired' = 'connecting';
  private isClosed = false;
  private refusal: AddressNotAllowedError | undefined;

  private constructor(servers: string, client: Client, sessionMs: number) {
    this.servers = servers;
    this.client = client;
    this.patienceMs = sessionMs / 4;
    const manager = (client as unknown as { connectionManager: ConnectionManager }).connectionManager;
    const findNextServer = manager.findNextServer.bind(manager);
    manager.findNextServer = (connect) =>
      findNextServer((server) => {
        if (this.isClosed) return;
        connect({ ...server, lookup: guardedLookup() });
        manager.socket?.unref().on('error', (error) => {
          if (error instanceof AddressNotAllowedError) this.refusal = error;
        });
      });
    this.manager = manager;
    client.on('state', ({ name }) => {
      if (this.state === 'expired') return;
      this.state = name === 'EXPIRED' ? 'expired' : name === 'SYNC_CONNECTED' ? 'connected' : 'connecting';
    });
    client.connect();
  }

  static async open(servers: string, sessionMs: number): Promise<ZooKeeperSession> {
    const { default: zookeeper } = await import('node-zookeeper-client');
    const client = zookeeper.createClient(servers, { sessionTimeout: sessionMs, spinDelay: 500, retries: 0 });
    return new ZooKeeperSession(servers, client, sessionMs);
  }

  async makePath(path: string): Promise<void> {
    await this.request(path, (reply) => this.client.mkdirp(path, reply));
  }

  /**
   * Creates an ephemeral sequential node. A retry can leave a second node, which also ends with the session.
   */
  async enqueue(prefix: string, data: Buffer): Promise<void> {
    await this.request(prefix, (reply) => this.client.create(prefix, data, EPHEMERAL_SEQUENTIAL, reply));
  }

  children(path: string): Promise<string[]> {
    return this.request(path, (reply) => this.client.getChildren(path, reply));
  }

  read(path: string): Promise<Buffer | undefined> {
    return this.request(path, (reply) => this.client.getData(path, reply));
  }

  async write(path: string, data: Buffer): Promise<void> {
    await this.request(path, (reply) => this.client.setData(path, data, reply));
  }

  remove(path: string): Promise<void> {
    return this.request(path, (reply) => this.client.remove(path, reply));
  }

  /**
   * Closes the session, leaving no timer or socket open. If the server does not receive the close, the
   * session ends when it times out.
   */
  async close(): Promise<void> {
    this.isClosed = true;
    if (this.state === 'connected') {
      this.client.close();
      const deadline = performance.now() + this.patienceMs / 3;
      while (this.state === 'connected' && performance.now() < deadline) await sleep(POLL_MS);
    }
    clearTimeout(this.manager.connectTimeoutHandler ?? undefined);
    this.manager.socket?.destroy();
  }

  private async request<T>(path: string, send: (reply: Reply<T>) => void): Promise<T> {
    // The timeout is counted in tries, not elapsed time, so that a process that was frozen does not blame the
    // server.
    for (let tries = 0; tries < 3; tries++) {
      const deadline = performance.now() + this.patienceMs / 3;
      while (this.state === 'connecting' && performance.now() < deadline) await sleep(POLL_MS);
      if (this.state === 'expired') throw new ZooKeeperError(this.servers, path, 'SESSION_EXPIRED');
      const answer = this.state === 'connected' ? await within(this.patienceMs / 3, send) : null;
      // The client would wait for ever on a silent server. Destroying the socket makes it try the next
      // server.
      if (!answer) this.manager.socket?.destroy();
      if (!answer || answer.code === 'CONNECTION_LOSS') continue;
      if (answer.code === undefined) return answer.value;
      throw new ZooKeeperError(this.servers, path, answer.code);
    }
    const advice = this.refusal?.message ?? 'Check the address and the network.';
    throw new LockError(`ZooKeeper at ${this.servers} cannot be reached. ${advice}`);
  }
}

/** Sends a request, and returns null if no answer comes within `ms`. */
function within<T>(
  ms: number,
  send: (reply: Reply<T>) => void,
): Promise<{ code: string | undefined; value: T } | null> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, null);
    send((error, value) => {
      clearTimeout(timer);
      resolve({ code: (error as { name: string } | null)?.name, value });
    });
  });
}
