import type { Socket } from 'node:net';
import { AddressNotAllowedError, guardedLookup } from '@laketender/common/address-guard';
import type { Client } from 'node-zookeeper-client';

/** The parts of the client's private connection manager that we use. */
interface ConnectionManager {
  socket?: Socket;
  connectTimeoutHandler: NodeJS.Timeout | null;
  findNextServer(connect: (server: object) => void): void;
}

/**
 * Our only use of the internals of node-zookeeper-client, which offers no supported way to reach its socket.
 * It takes no DNS lookup, so a name could lead to a forbidden address. It waits for ever on a silent server.
 * And its `close` ends neither a reconnection nor such a wait.
 */
export class ClientSocket {
  /** Set once a server's name has resolved to an address that we may not call. */
  refusal: AddressNotAllowedError | undefined;
  private readonly manager: ConnectionManager;
  private mayConnect = true;

  /** Takes a client that has not begun to connect. */
  constructor(client: Client) {
    const manager = (client as unknown as { connectionManager: ConnectionManager }).connectionManager;
    const findNextServer = manager.findNextServer.bind(manager);
    manager.findNextServer = (connect) =>
      findNextServer((server) => {
        if (!this.mayConnect) return;
        connect({ ...server, lookup: guardedLookup() });
        manager.socket?.unref().on('error', (error) => {
          if (error instanceof AddressNotAllowedError) this.refusal = error;
        });
      });
    this.manager = manager;
  }

  /** Drops the connection, so that the client tries the next server. */
  drop(): void {
    this.manager.socket?.destroy();
  }

  /** Lets the current connection run on, but allows no other. */
  stopReconnecting(): void {
    this.mayConnect = false;
  }

  /** Leaves no timer or socket open. */
  close(): void {
    this.stopReconnecting();
    clearTimeout(this.manager.connectTimeoutHandler ?? undefined);
    this.drop();
  }
}
