import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../service/free-port.ts';
import { eventually, Program } from '../service/program.ts';
import { goProgram } from './installed.ts';
import type { TestStore } from './test-store.ts';

/** fake-gcs-server on loopback, for this file's tests. This process reaches it by its variables. */
export function fakeGcsForThisFile(): TestStore {
  let program: Program;
  let front;
  const store: TestStore = {
    port: 0,
    lock: { provider: 'storage' },
    newLocation: () => `gs://lake/${randomUUID()}/table`,
    openVia: (port, location) => openWritableStorage(location, { endpoint: `http://127.0.0.1:${port}` }),
    takesEffect: ({ method, url }) =>
      method === 'PUT' || (method === 'DELETE' && url.includes('ifMetagenerationMatch')),
  };
  beforeAll(async () => {
    const port = await freePort();
    const flags = { scheme: 'http', host: '127.0.0.1', port, backend: 'memory', 'log-level': 'warn' };
    const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
    program = new Program(goProgram('github.com/fsouza/fake-gcs-server', 'v1.56.1'), args);
    await eventually(() =>
      fetch(`http://127.0.0.1:${port}/storage/v1/b`, { method: 'POST', body: '{"name": "lake"}' }),
    );
    front = withRevoking(port);
    await once(front.listen(0, '127.0.0.1'), 'listening');
    store.port = front.address().port;
    process.env.STORAGE_EMULATOR_HOST = `127.0.0.1:${store.port}`;
  });
  afterAll(async () => {
    front?.close().closeAllConnections();
    await program?.dispose();
  });
  return store;
}

/**
 * The fake keeps no metagenerations, heeds no condition of a delete, and lets a cancelled upload go on. This adds all
 * three, as Google documents them.
 */
function withRevoking(port: number) {
  const patches = new Map<string, number>();
  const cancelled = new Set<string>();
  const metadataAt = async (path: string) => {
    const answer = await fetch(`http://127.0.0.1:${port}${path}`);
    const body = await answer.json();
    return answer.ok ? { ...body, metageneration: String(1 + (patches.get(path) ?? 0)) } : null;
  };
  return createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const [path, search] = url.split('?');
    const query = new URLSearchParams(search);
    const uploadId = query.get('upload_id');
    if (uploadId && method === 'DELETE') cancelled.add(uploadId);
    if (cancelled.has(uploadId)) return outgoing.writeHead(499).end();
    const found = /^\/storage\/v1\/b\/[^/]+\/o\/./.test(path) ? await metadataAt(path) : null;
    if (found) {
      const conditions = { ifGenerationMatch: found.generation, ifMetagenerationMatch: found.metageneration };
      if (Object.entries(conditions).some(([name, value]) => (query.get(name) ?? value) !== value))
        return outgoing.writeHead(412).end();
      if (method === 'GET') return outgoing.end(JSON.stringify(found));
      if (method === 'PATCH') patches.set(path, Number(found.metageneration));
    }
    const forwarded = request({ host: '127.0.0.1', port, method, path: url, headers });
    forwarded.on('response', (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
}
