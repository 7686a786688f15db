import type { FastifyInstance } from 'fastify';

/** Many clients send a content type with every request. Fastify would refuse one that then has no body. */
export function allowEmptyBodiesOn(fastify: FastifyInstance): void {
  fastify.addHook('onRequest', ({ headers }, _reply, done) => {
    if (!headers['transfer-encoding'] && !Number(headers['content-length'])) delete headers['content-type'];
    done();
  });
}
