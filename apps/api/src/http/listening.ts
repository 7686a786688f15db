import { once } from 'node:events';
import { createServer } from 'node:net';

/**
 * Throws the error that `listen` would throw, before seconds are spent on starting the rest of the server.
 */
export async function checkCanListen(host: string, port: number): Promise<void> {
  const server = createServer((socket) => socket.destroy()).listen(port, host);
  await once(server, 'listening').catch((cause: Error) => Promise.reject(cannotListen(host, port, cause)));
  await once(server.close(), 'close');
}

export function cannotListen(host: string, port: number, cause: NodeJS.ErrnoException): Error {
  const busy = `Port ${port} on ${host} is in use. Stop what is listening there, or pass another --port.`;
  const message = cause.code === 'EADDRINUSE' ? busy : `Cannot listen on ${host}:${port}: ${cause.message}`;
  return new Error(message, { cause });
}
