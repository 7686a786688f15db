import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely, type ConnectionOptions } from 'node:tls';
import { guardedLookup } from '@laketender/common/address-guard';

export interface ServerAddress {
  host: string;
  port: number;
}

/** Connects to a server that a user named. The socket fails with `ETIMEDOUT` when a timeout that is set on it ends. */
export async function openSocket(
  { host, port }: ServerAddress,
  { tls, timeoutMs = 10_000 }: { tls?: ConnectionOptions | undefined; timeoutMs?: number } = {},
): Promise<Socket> {
  const address = { host, port, lookup: guardedLookup() };
  const socket = tls
    ? connectSecurely({ ...address, ...tls, servername: isIP(host) ? undefined : host })
    : connect(address);
  socket.setNoDelay().setTimeout(timeoutMs);
  socket.on('timeout', () =>
    socket.destroy(Object.assign(new Error('no answer came in time'), { code: 'ETIMEDOUT' })),
  );
  // A failure between two requests is reported by the next read.
  socket.on('error', () => undefined);
  await once(socket, tls ? 'secureConnect' : 'connect');
  return socket;
}
