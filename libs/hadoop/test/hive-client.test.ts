import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { MetastoreClient } from '../src/hive/client.ts';

it("gives up on a server that does not greet it, long before a call's time limit, and says so each time", async () => {
  let connections = 0;
  // Only the first connection stays silent, which spares the test two further waits.
  const server = createServer((socket) => (connections++ === 0 ? socket.resume() : socket.resume().end()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const address = `127.0.0.1:${server.address().port}`;
  const notices = [];
  const client = new MetastoreClient(
    { uris: `thrift://${address}` },
    { timeoutMs: 3_600_000, onProgress: (notice) => notices.push(notice) },
  );

  await expect(client.call('get_all_databases', {})).rejects.toThrow('Check its host and port');

  expect(notices).toEqual([
    `The metastore at ${address} cannot be reached (no answer came in time). Trying again.`,
    `The metastore at ${address} cannot be reached (the server closed the connection). Trying again.`,
  ]);
});
