import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { withLogFields, type Log } from '@laketender/store';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { isProbe } from './probes.ts';

/** The caller's own id is kept, so that a request can be followed from a proxy's log into ours. */
export function requestIdOf({ headers }: Pick<IncomingMessage, 'headers'>): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=-]{1,100}$/.test(given) ? given : randomUUID();
}

/** The query is left out, since it can hold a sign-in code. */
export function pathOf({ url }: FastifyRequest): string {
  return url.replace(/[?#].*/s, '');
}

/** Gives each answer its request's id, puts that id on all that is logged while it is served, and logs its end. */
export function logRequestsOf(fastify: FastifyInstance, log: Log): void {
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id);
    done();
  });
  fastify.addHook('preHandler', (request, _reply, done) => withLogFields({ requestId: request.id }, done));
  fastify.addHook('onResponse', (request, reply, done) => {
    if (!isProbe(request)) {
      const [{ method }, path, status] = [request, pathOf(request), reply.statusCode];
      log(`${method} ${path} ${status}`, {
        level: 'http',
        requestId: request.id,
        method,
        path,
        status,
        ms: Math.round(reply.elapsedTime),
        caller: request.identity?.name,
        address: request.ip,
      });
    }
    done();
  });
}
