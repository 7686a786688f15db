import { createParamDecorator } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Identity } from './access.ts';

/** The context of a request that reads rows on a caller's behalf. */
export interface RequestContext {
  identity: Identity;
  address: string;
  requestId: string;
  /** Aborts when the caller disconnects. */
  signal: AbortSignal;
}

export const CurrentRequestContext = createParamDecorator((_data: unknown, execution): RequestContext => {
  const http = execution.switchToHttp();
  const { identity, ip: address, id: requestId } = http.getRequest<FastifyRequest>();
  if (!identity) throw new Error('A route that reads rows is open to the public.');
  const left = new AbortController();
  http.getResponse<FastifyReply>().raw.once('close', () => left.abort());
  return { identity, address, requestId, signal: left.signal };
});

/**
 * Returns a unique key for a caller. The name is not enough: a person and a token can have the same name, and
 * so can a token and its successor.
 */
export function ownerOf({ kind, id, name }: Identity): string {
  return `${kind} ${id ?? name}`;
}
