import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { PGlite } from '@electric-sql/pglite';
import {
  ASK_FOR_PASSWORD,
  bodyOf,
  MessageReader,
  ROLLBACK,
  split,
  SYNC,
  typeOf,
  WRONG_PASSWORD,
} from './wire.ts';

const PROTOCOL_MAJOR = 3;
const MAX_GREETING_BYTES = 10_000;
const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;
const [QUERY, SYNCHRONIZE, FLUSH, TERMINATE] = ['Q', 'S', 'H', 'X'];
const [READY, NOTIFICATION, COMMAND_COMPLETE] = ['Z', 'A', 'C'];

/**
 * Lets many PostgreSQL clients share PGlite's one session. A client owns the session from its first
 * message until no transaction is open. The stock pglite-socket interleaves clients' messages and gives
 * a notification to whichever client is running a query, and BullMQ works with neither.
 */
export class Multiplexer {
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));
  private readonly clients = new Map<Socket, Promise<void>>();
  private readonly listeners = new Set<Socket>();
  private lastInLine = Promise.resolve();

  constructor(
    private readonly db: PGlite,
    private readonly password: string,
  ) {}

  /** Listens on a free loopback port, and returns its number. */
  async listen(): Promise<number> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return (this.server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    this.server.close();
    for (const socket of this.clients.keys()) socket.destroy();
    await Promise.all(this.clients.values());
  }

  /** Runs `work` with the session to itself, while no client has a transaction open. */
  async betweenClients(work: () => Promise<void>): Promise<void> {
    const release = await this.waitForTurn();
    await work().finally(release);
  }

  /** A failure of PGlite itself is left unhandled, and ends the process: its one session is then unusable. */
  private accept(socket: Socket): void {
    socket.on('error', () => socket.destroy());
    const served = this.serve(socket).finally(() => {
      this.clients.delete(socket);
      this.listeners.delete(socket);
      socket.destroySoon();
    });
    this.clients.set(socket, served);
  }

  private async serve(socket: Socket): Promise<void> {
    const reader = new MessageReader(socket);
    let batch = await this.authenticate(socket, reader);
    while (batch) {
      const release = await this.waitForTurn();
      try {
        await this.runUntilIdle(socket, reader, batch);
      } finally {
        release();
      }
      batch = await nextBatch(reader);
    }
  }

  /** Returns the client's startup message, or undefined unless the client sends the right password. */
  private async authenticate(socket: Socket, reader: MessageReader): Promise<Buffer | undefined> {
    const startup = await reader.untyped(MAX_GREETING_BYTES);
    if (!startup || startup.length < 8 || startup.readUInt16BE(4) !== PROTOCOL_MAJOR) return undefined;
    socket.write(ASK_FOR_PASSWORD);
    const answer = await reader.typed(MAX_GREETING_BYTES);
    if (!answer) return undefined;
    const [given, expected] = [bodyOf(answer), Buffer.from(`${this.password}\0`)];
    if (given.length === expected.length && timingSafeEqual(given, expected)) return startup;
    socket.write(WRONG_PASSWORD);
    return undefined;
  }

  private async waitForTurn(): Promise<() => void> {
    const ahead = this.lastInLine;
    let release!: () => void;
    this.lastInLine = new Promise((resolve) => (release = resolve));
    await ahead;
    return release;
  }

  private async runUntilIdle(socket: Socket, reader: MessageReader, first: Buffer): Promise<void> {
    for (let batch: Buffer | undefined = first; batch; batch = await nextBatch(reader)) {
      if (this.deliver(await this.execute(batch), socket) === 'idle') return;
    }
    // The client left in the middle of a transaction, and expects no further answer.
    socket.destroy();
    this.deliver(await this.execute(SYNC), socket);
    this.deliver(await this.execute(ROLLBACK), socket);
  }

  private async execute(batch: Buffer): Promise<Buffer> {
    const chunks: Buffer[] = [];
    // PGlite reuses the memory of a chunk, so each is copied.
    await this.db.execProtocolRawStream(batch, { onRawData: (chunk) => chunks.push(Buffer.from(chunk)) });
    return Buffer.concat(chunks);
  }

  private deliver(replies: Buffer, socket: Socket): 'idle' | 'busy' {
    const own: Buffer[] = [];
    let idle = false;
    for (const reply of split(replies)) {
      const type = typeOf(reply);
      if (type === NOTIFICATION) {
        for (const listener of this.listeners) listener.write(reply);
        continue;
      }
      if (type === COMMAND_COMPLETE && bodyOf(reply).toString() === 'LISTEN\0') this.listeners.add(socket);
      if (type === READY) idle = bodyOf(reply).toString() === 'I';
      own.push(reply);
    }
    if (socket.writable) socket.write(Buffer.concat(own));
    return idle ? 'idle' : 'busy';
  }
}

/**
 * Reads a client's messages, up to the one after which it waits for an answer. Terminate is not passed on,
 * since it would end the shared session.
 */
async function nextBatch(reader: MessageReader): Promise<Buffer | undefined> {
  const batch: Buffer[] = [];
  for (;;) {
    const message = await reader.typed(MAX_MESSAGE_BYTES);
    if (!message || typeOf(message) === TERMINATE) return undefined;
    batch.push(message);
    if ([QUERY, SYNCHRONIZE, FLUSH].includes(typeOf(message))) return Buffer.concat(batch);
  }
}
