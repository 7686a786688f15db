import type { FastifyRequest } from 'fastify';

/** Whether the request is an orchestrator's health probe. Probes are neither rate-limited nor logged. */
export function isProbe({ routeOptions }: FastifyRequest): boolean {
  return routeOptions.url === '/healthz' || routeOptions.url === '/readyz';
}
