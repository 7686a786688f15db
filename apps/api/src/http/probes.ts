import type { FastifyRequest } from 'fastify';

/** An orchestrator's probes are neither limited nor logged. */
export function isProbe({ routeOptions }: FastifyRequest): boolean {
  return routeOptions.url === '/healthz' || routeOptions.url === '/readyz';
}
