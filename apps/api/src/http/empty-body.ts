import type { FastifyInstance } from 'fastify';

/**
 * Drops the content type of a request without a body, which Fastify would otherwise refuse. Many clients send
 * a content type with every request.
 */
export function allowEmptyBodiesOn(fastify: FastifyInstance): void {
  fastify.addHook('onRequest', ({ headers }, _reply, done) => {
    if (!headers['transfer-encoding'] && !Number(headers['content-length'])) delete headers['content-type'];
    done();
  });
}
