import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { withLogFields, type Logger } from '@laketender/common/log';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { isProbe } from './probes.ts';

/**
 * Uses the caller's `X-Request-Id` if it is valid, so that a request can be traced from a proxy's log into
 * the API's.
 */
export function requestIdOf({ headers }: Pick<IncomingMessage, 'headers'>): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=-]{1,100}$/.test(given) ? given : randomUUID();
}

/** Returns the request's path without the query string, which can hold a sign-in code. */
export function pathOf({ url }: FastifyRequest): string {
  return url.replace(/[?#].*/s, '');
}

/**
 * Adds the request's id to its response and to everything logged while it is served, and logs each completed
 * request.
 */
export function logRequestsOf(fastify: FastifyInstance, log: Logger): void {
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id);
    done();
  });
  fastify.addHook('preHandler', (request, _reply, done) => withLogFields({ requestId: request.id }, done));
  fastify.addHook('onResponse', (request, reply, done) => {
    if (!isProbe(request)) {
      const { method } = request;
      const path = pathOf(request);
      const status = reply.statusCode;
      log.http(
        {
          requestId: request.id,
          method,
          path,
          status,
          ms: Math.round(reply.elapsedTime),
          caller: request.identity?.name,
          address: request.ip,
        },
        `${method} ${path} ${status}`,
      );
    }
    done();
  });
}
