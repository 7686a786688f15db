import 'reflect-metadata';
import helmet from '@fastify/helmet';
import { StandardSchemaValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { AppModule } from './app.module.ts';
import { serveDashboard } from './http/dashboard.ts';
import { ProblemFilter } from './http/problem.filter.ts';
import { JobsService } from './jobs/jobs.service.ts';
import { Metrics } from './monitoring/metrics.ts';
import type { ApiOptions } from './options.ts';
import { TablesService } from './tables/tables.service.ts';

const MAX_BODY_BYTES = 1024 * 1024;
const DRAIN_MS = 3000;

export interface Api {
  tables: TablesService;
  jobs: JobsService;
  /** Starts serving and observing, and gives the address. */
  listen(host: string, port: number): Promise<string>;
  close(): Promise<void>;
}

export async function createApi(options: ApiOptions): Promise<Api> {
  const problems = new ProblemFilter(options.log);
  const app = await NestFactory.create<NestFastifyApplication>(
    AppModule.with(options),
    // A URL that cannot be routed fails before any of Nest's filters is reached.
    new FastifyAdapter({ bodyLimit: MAX_BODY_BYTES, frameworkErrors: problems.answer.bind(problems) }),
    { logger: ['error', 'fatal'], abortOnError: false },
  );
  app.useGlobalPipes(new StandardSchemaValidationPipe({ maxErrorMessagesLength: 2000 }));
  app.useGlobalFilters(problems);
  // TLS ends at the operator's proxy, if anywhere, so nothing here may insist on it.
  await app.register(helmet, {
    contentSecurityPolicy: { directives: { upgradeInsecureRequests: null } },
    strictTransportSecurity: false,
  });
  app.get(Metrics).timeRequestsOf(app.getHttpAdapter().getInstance());
  serveOpenApi(app, options.version);
  serveDashboard(app, options);

  return {
    tables: app.get(TablesService),
    jobs: app.get(JobsService),
    listen: (host, port) => listen(app, host, port),
    close: () => close(app),
  };
}

function serveOpenApi(app: NestFastifyApplication, version: string): void {
  const description = new DocumentBuilder()
    .setTitle('Laketender')
    .setDescription('A control plane for Apache Hudi table services.')
    .setVersion(version)
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'opaque' })
    .build();
  SwaggerModule.setup('api/docs', app, () => SwaggerModule.createDocument(app, description), {
    jsonDocumentUrl: 'api/openapi.json',
    raw: ['json'],
    customSiteTitle: 'Laketender API',
    swaggerOptions: { validatorUrl: null },
  });
}

async function listen(app: NestFastifyApplication, host: string, port: number): Promise<string> {
  await app.init();
  try {
    return await app.getHttpAdapter().getInstance().listen({ host, port });
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const busy = `Port ${port} on ${host} is in use. Stop what is listening there, or pass another --port.`;
    throw new Error(code === 'EADDRINUSE' ? busy : `Cannot listen on ${host}:${port}: ${message}`, { cause });
  }
}

/** Requests in progress get a moment to finish. A client that has stalled must not keep the server up. */
async function close(app: NestFastifyApplication): Promise<void> {
  const cutOff = setTimeout(() => app.getHttpServer().closeAllConnections(), DRAIN_MS);
  await app.close().finally(() => clearTimeout(cutOff));
}
