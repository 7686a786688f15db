import { createParamDecorator } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Identity } from '../auth/access.ts';

/** The request for whose caller rows are read. */
export interface Asking {
  identity: Identity;
  address: string;
  requestId: string;
  /** Aborts when the caller leaves. */
  signal: AbortSignal;
}

export const CurrentAsking = createParamDecorator((_data: unknown, context): Asking => {
  const http = context.switchToHttp();
  const { identity, ip: address, id: requestId } = http.getRequest<FastifyRequest>();
  if (!identity) throw new Error('A route that reads rows is open to the public.');
  const left = new AbortController();
  http.getResponse<FastifyReply>().raw.once('close', () => left.abort());
  return { identity, address, requestId, signal: left.signal };
});

/** A person and a token can have the same name, and so can a token and its successor. */
export function ownerOf({ kind, id, name }: Identity): string {
  return `${kind} ${id ?? name}`;
}
