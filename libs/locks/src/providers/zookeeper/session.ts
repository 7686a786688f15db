import { every, pollUntil } from '@laketender/common/retry';
import type { Client } from 'node-zookeeper-client';
import { LockError } from '../../lock.ts';
import { ClientSocket } from './client-socket.ts';

type Reply<T> = (error: object | null, value: T) => void;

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
const MAX_ATTEMPTS = 3;

/** A ZooKeeper session, whose ephemeral nodes end with it. A request is retried if the connection breaks. */
export class ZooKeeperSession {
  private readonly servers: string;
  private readonly client: Client;
  private readonly socket: ClientSocket;
  /** How long one attempt may take. By default, all of them take as long as Hudi waits for a connection. */
  private readonly attemptTimeoutMs: number;
  private state: 'connecting' | 'connected' | 'expired' = 'connecting';

  private constructor(servers: string, client: Client, sessionMs: number) {
    this.servers = servers;
    this.client = client;
    this.attemptTimeoutMs = sessionMs / 4 / MAX_ATTEMPTS;
    this.socket = new ClientSocket(client);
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
    this.socket.stopReconnecting();
    if (this.state === 'connected') {
      this.client.close();
      await this.waitWhile('connected');
    }
    this.socket.close();
  }

  private async request<T>(path: string, send: (reply: Reply<T>) => void): Promise<T> {
    // The timeout is counted in attempts, not elapsed time, so that a process that was frozen does not blame the
    // server.
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      await this.waitWhile('connecting');
      if (this.state === 'expired') throw new ZooKeeperError(this.servers, path, 'SESSION_EXPIRED');
      const answer = this.state === 'connected' ? await within(this.attemptTimeoutMs, send) : null;
      if (!answer) this.socket.drop();
      if (!answer || answer.code === 'CONNECTION_LOSS') continue;
      if (answer.code === undefined) return answer.value;
      throw new ZooKeeperError(this.servers, path, answer.code);
    }
    const advice = this.socket.refusal?.message ?? 'Check the address and the network.';
    throw new LockError(`ZooKeeper at ${this.servers} cannot be reached. ${advice}`);
  }

  /** Waits until the session has left a state, or an attempt's time is up. */
  private async waitWhile(state: 'connecting' | 'connected'): Promise<void> {
    await pollUntil(() => this.state !== state, {
      backoff: every(POLL_MS),
      timeoutMs: this.attemptTimeoutMs,
    });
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
