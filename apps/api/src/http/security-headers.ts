import helmet from '@fastify/helmet';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';

export async function sendSecurityHeaders(
  app: NestFastifyApplication,
  publicUrl: URL | undefined,
): Promise<void> {
  // TLS ends at the operator's proxy, if anywhere, so only the public URL shows whether HSTS can be required.
  const hasTls = publicUrl?.protocol === 'https:';
  await app.register(helmet, {
    contentSecurityPolicy: {
      directives: {
        fontSrc: ["'self'", 'data:'],
        styleSrc: ["'self'", "'unsafe-inline'"],
        frameAncestors: ["'none'"],
        upgradeInsecureRequests: null,
      },
    },
    xFrameOptions: { action: 'deny' },
    strictTransportSecurity: hasTls && { includeSubDomains: false },
  });
  const fastify = app.getHttpAdapter().getInstance();
  fastify.addHook('onRequest', (request, reply, done) => {
    if (request.routeOptions.url?.startsWith('/api/v1/')) reply.header('cache-control', 'no-store');
    done();
  });
}
