import type { IncomingMessage } from 'node:http';
import { guardedLookup } from '@laketender/common/address-guard';

export interface GuardedRequest {
  method?: 'GET' | 'POST';
  headers: Record<string, string>;
  body?: string;
  /** The timeout of the whole exchange, including the reading of the response. */
  timeoutMs: number;
}

/**
 * Calls a URL that a user gave, and follows no redirect. It avoids `fetch`, which cannot check the address
 * that it connects to.
 */
export async function guardedRequest(
  url: string,
  { method = 'GET', headers, body, timeoutMs }: GuardedRequest,
): Promise<IncomingMessage> {
  const target = new URL(url);
  const { request } = target.protocol === 'https:' ? await import('node:https') : await import('node:http');
  const signal = AbortSignal.timeout(timeoutMs);
  const options = {
    method,
    headers: { 'user-agent': 'laketender', connection: 'close', ...headers },
    lookup: guardedLookup(),
    signal,
  };
  return new Promise((resolve, reject) => {
    request(target, options, resolve)
      .on('error', (error) => reject(signal.aborted ? (signal.reason as Error) : error))
      .end(body);
  });
}
