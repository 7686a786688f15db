import { once } from 'node:events';
import { createServer, request, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface Call {
  method: string;
  /** Decoded, with its query. */
  url: string;
  headers: IncomingHttpHeaders;
  /** The size of the store's answer, once it has come. */
  answerBytes: number;
}

/**
 * What befalls a call: nothing, a refusal with this status, a broken connection after the store has acted, or
 * silence, before the store has acted or after.
 */
export type Fate = 'pass' | 403 | 503 | 'lose-answer' | 'cut-body' | 'stall' | 'stall-answer';

const CODES = { 403: 'AccessDenied', 503: 'SlowDown' };

/** A bad network in front of a store on loopback, for the current test. A call waits until `decide` settles. */
export async function startRelay(
  storePort: number,
  decide: (call: Call) => Fate | Promise<Fate> = () => 'pass',
): Promise<{ port: number; calls: Call[] }> {
  const calls: Call[] = [];
  const server = createServer(async (incoming, outgoing) => {
    const { method = '', url = '', headers } = incoming;
    const body = await buffer(incoming);
    const call = { method, url: decodeURIComponent(url), headers, answerBytes: 0 };
    calls.push(call);
    const fate = await decide(call);
    if (fate === 'stall') return;
    if (typeof fate === 'number') {
      return outgoing.writeHead(fate).end(`<Error><Code>${CODES[fate]}</Code><Message>No</Message></Error>`);
    }
    const forwarded = request({
      host: '127.0.0.1',
      port: storePort,
      method,
      path: url,
      headers,
      agent: false,
    });
    // The store can answer and hang up before it has read the whole body.
    forwarded.on('error', () => outgoing.destroy());
    const answer = await new Promise<IncomingMessage>((resolve) =>
      forwarded.on('response', resolve).end(body),
    );
    const content = await buffer(answer);
    call.answerBytes = content.length;
    if (fate === 'stall-answer') return;
    if (fate === 'lose-answer') return outgoing.destroy();
    outgoing.writeHead(answer.statusCode ?? 500, answer.headers);
    if (fate === 'pass') return outgoing.end(content);
    outgoing.write(content.subarray(0, content.length >> 1), () => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { port: (server.address() as AddressInfo).port, calls };
}

/** Holds up the first call that `isPoint` picks, as if its sender had frozen just before it. */
export function holdingUp(isPoint: (call: Call) => boolean) {
  let arrive!: (call: Call) => void;
  let release!: () => void;
  const arrived = new Promise<Call>((resolve) => (arrive = resolve));
  const released = new Promise<void>((resolve) => (release = resolve));
  let isUsed = false;
  const decide = async (call: Call): Promise<Fate> => {
    if (isUsed || !isPoint(call)) return 'pass';
    isUsed = true;
    arrive(call);
    await released;
    return 'pass';
  };
  return { decide, arrived, release };
}

/** The one step of a fenced change that readers can see: the end of an upload, or a delete that expires. */
export function takesEffect({ method, url }: Call): boolean {
  return method === 'POST' ? url.includes('uploadId=') : method === 'DELETE' && url.includes('X-Amz-Expires');
}
