import 'reflect-metadata';
import type { Logger } from '@laketender/common/log';
import { isolateMounts } from '@laketender/storage/local/file-calls';
import { StandardSchemaValidationPipe, type LoggerService } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { AppModule } from './app.module.ts';
import { RequestAuditor } from './audit/request-auditor.ts';
import { Authenticator } from './auth/authenticator.ts';
import { acceptYamlOn } from './configuration/yaml.ts';
import { DerivationsService } from './derived/derivations.service.ts';
import { allowLargeHintsOn } from './hints/body-limit.ts';
import { limitBodyDepthOf } from './http/body-depth.ts';
import { serveDashboard } from './http/dashboard.ts';
import { allowEmptyBodiesOn } from './http/empty-body.ts';
import { cannotListen } from './http/listening.ts';
import { ProblemFilter } from './http/problem.filter.ts';
import { logRequestsOf, requestIdOf } from './http/request-log.ts';
import { sendSecurityHeaders } from './http/security-headers.ts';
import { IngestionsService } from './ingestions/ingestions.service.ts';
import { JobsService } from './jobs/jobs.service.ts';
import { Metrics } from './monitoring/metrics.ts';
import type { ApiOptions } from './options.ts';
import { ProfilesService } from './profiles/profiles.service.ts';
import { TablesService } from './tables/tables.service.ts';

const RECEIVE_TIMEOUT_MS = 120_000;
const DRAIN_MS = 3000;

export interface Api {
  tables: TablesService;
  jobs: JobsService;
  ingestions: IngestionsService;
  derivations: DerivationsService;
  /** Starts serving requests and running tasks. Returns the address that the server listens on. */
  listen(host: string, port: number): Promise<string>;
  close(): Promise<void>;
}

export async function createApi(options: ApiOptions): Promise<Api> {
  isolateMounts();
  const { maxBodyBytes, trustedProxies, publicUrl } = options.security;
  const problems = new ProblemFilter(options.log);
  const app = await NestFactory.create<NestFastifyApplication>(
    AppModule.with(options),
    new FastifyAdapter({
      bodyLimit: maxBodyBytes,
      requestTimeout: RECEIVE_TIMEOUT_MS,
      trustProxy: trustedProxies.length > 0 && trustedProxies,
      genReqId: requestIdOf,
      // A URL that cannot be routed fails before any of Nest's filters is reached.
      frameworkErrors: problems.answer.bind(problems),
    }),
    { logger: errorsTo(options.log), abortOnError: false },
  );
  await app.get(ProfilesService).storeBuiltIn();
  app.useGlobalPipes(new StandardSchemaValidationPipe({ maxErrorMessagesLength: 2000 }));
  app.useGlobalFilters(problems);
  // The hooks run in the order below, so that a refused request also gets its headers.
  const fastify = app.getHttpAdapter().getInstance();
  await sendSecurityHeaders(app, publicUrl);
  logRequestsOf(fastify, options.log);
  app.get(Authenticator).identifyCallersOf(fastify);
  allowLargeHintsOn(fastify);
  acceptYamlOn(fastify);
  allowEmptyBodiesOn(fastify);
  limitBodyDepthOf(fastify);
  app.get(RequestAuditor).recordRequestsOf(fastify);
  app.get(Metrics).timeRequestsOf(fastify);
  serveOpenApi(app, options.version);
  serveDashboard(app, options);

  return {
    tables: app.get(TablesService),
    jobs: app.get(JobsService),
    ingestions: app.get(IngestionsService),
    derivations: app.get(DerivationsService),
    listen: (host, port) => listen(app, host, port),
    close: () => close(app),
  };
}

function errorsTo(log: Logger): LoggerService {
  const error = (...parts: unknown[]) => log.error(parts.filter(Boolean).map(String).join(' '));
  return { log: () => undefined, warn: () => undefined, error, fatal: error };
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
    throw cannotListen(host, port, cause as Error);
  }
}

/** Requests in progress get a moment to finish. A client that has stalled must not keep the server up. */
async function close(app: NestFastifyApplication): Promise<void> {
  const cutOff = setTimeout(() => app.getHttpServer().closeAllConnections(), DRAIN_MS);
  await app.close().finally(() => clearTimeout(cutOff));
}
