import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the ranges from which Linux and macOS give ports to connections, and to servers that ask for any. */
const FIRST_PORT = 20_000;
const LAST_PORT = 30_000;

/**
 * A TCP port on loopback that no other test gets while this process lives, even while nothing listens on it. The claim
 * is a UDP socket with the same number.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    try {
      await once(createSocket('udp4').bind(port, '127.0.0.1').unref(), 'listening');
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
