import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type {} from '@fastify/static';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { ApiOptions } from '../options.ts';

/**
 * The paths that the dashboard's own router handles. Each serves `index.html`, so that a reload or a shared
 * link works.
 */
const PAGES = [
  '/',
  '/sign-in',
  '/tables/*',
  '/jobs',
  '/jobs/*',
  '/pools',
  '/profiles',
  '/profiles/*',
  '/ingestions',
  '/ingestions/*',
  '/pipelines',
  '/pipelines/*',
  '/projections',
  '/projections/*',
  '/sql',
  '/snapshots',
  '/views',
  '/add',
  '/admin',
];

export function serveDashboard(app: NestFastifyApplication, { dashboardFolder, log }: ApiOptions): void {
  if (!existsSync(join(dashboardFolder, 'index.html'))) {
    log.warn('The dashboard is not built, so only the API is served. `npm run build` builds it.');
    return;
  }
  // Vite puts a content hash in each asset's name, so assets can be cached as immutable.
  app.useStaticAssets({
    root: join(dashboardFolder, 'assets'),
    prefix: '/assets/',
    immutable: true,
    maxAge: '1y',
  });
  const fastify = app.getHttpAdapter().getInstance();
  for (const page of PAGES) {
    fastify.get(page, (_request, reply) =>
      reply.sendFile('index.html', dashboardFolder, { immutable: false, maxAge: 0 }),
    );
  }
}
