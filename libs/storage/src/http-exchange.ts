import { Agent, request, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { Agent as SecureAgent, request as secureRequest } from 'node:https';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { guardedLookup } from '@laketender/common/address-guard';
import { rangesOf } from './object-store/byte-ranges.ts';
import type { Source } from './object-store/object-store.ts';

export interface HttpRequest {
  method: string;
  headers?: Record<string, string>;
  body?: Source | undefined;
  signal?: AbortSignal | undefined;
}

export interface HttpAnswer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const CONNECT_TIMEOUT_MS = 10_000;
const SILENCE_MS = 60_000;
const CHUNK_BYTES = 1024 * 1024;
const AGENT = { keepAlive: true, maxSockets: 256, timeout: CONNECT_TIMEOUT_MS, lookup: guardedLookup() };
const agents = { plain: new Agent(AGENT), secure: new SecureAgent(AGENT) };

/**
 * Sends one request to a store, and follows no redirect. It avoids `fetch`, which cannot check the address that it
 * connects to.
 */
export async function exchange(
  url: URL,
  { method, headers, body, signal }: HttpRequest,
): Promise<HttpAnswer> {
  const options = { method, signal, headers: { ...headers, 'content-length': body?.size ?? 0 } };
  const outgoing =
    url.protocol === 'https:'
      ? secureRequest(url, { ...options, agent: agents.secure })
      : request(url, { ...options, agent: agents.plain });
  const failed = new Promise<never>((_, reject) => outgoing.on('error', reject));
  const answered = new Promise<IncomingMessage>((resolve) => outgoing.on('response', resolve));
  outgoing.setTimeout(SILENCE_MS, () =>
    outgoing.destroy(Object.assign(new Error('no answer came in time'), { code: 'ETIMEDOUT' })),
  );
  if (body)
    Readable.from(chunksOf(body))
      .on('error', (error) => outgoing.destroy(error))
      .pipe(outgoing);
  else outgoing.end();
  const incoming = await Promise.race([answered, failed]);
  const content = await Promise.race([buffer(incoming), failed]);
  // A store can refuse an upload before it has read all of it.
  if (!outgoing.writableEnded) outgoing.destroy();
  return { status: incoming.statusCode ?? 0, headers: incoming.headers, body: content };
}

async function* chunksOf(source: Source): AsyncIterable<Buffer> {
  for (const { offset, length } of rangesOf(source.size, CHUNK_BYTES))
    yield await source.read(offset, length);
}
