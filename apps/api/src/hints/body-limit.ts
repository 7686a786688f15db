import type { FastifyInstance } from 'fastify';

/** The body limit for hints is large, since Hudi's commit callback has an entry for each file written. */
const MAX_HINT_BYTES = 32 * 1024 * 1024;

export function allowLargeHintsOn(fastify: FastifyInstance): void {
  fastify.addHook('onRoute', (route) => {
    if (route.url === '/api/v1/hints') route.bodyLimit = MAX_HINT_BYTES;
  });
}
