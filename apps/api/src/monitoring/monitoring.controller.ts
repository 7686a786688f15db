import { Store } from '@laketender/store/store';
import {
  Controller,
  Get,
  Header,
  Req,
  ServiceUnavailableException,
  UnauthorizedException,
} from '@nestjs/common';
import { ApiProduces } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { prometheusContentType } from 'prom-client';
import { z } from 'zod';
import { Allow } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { Metrics } from './metrics.ts';

const okSchema = z.object({ status: z.literal('ok') });
type Ok = z.infer<typeof okSchema>;

@Controller()
export class MonitoringController {
  constructor(
    private readonly store: Store,
    private readonly metrics: Metrics,
  ) {}

  @Get('healthz')
  @Allow('public')
  @Answers(200, okSchema, 'Whether the process is alive')
  health(): Ok {
    return { status: 'ok' };
  }

  @Get('readyz')
  @Allow('public')
  @Answers(200, okSchema, 'Whether the database and the queues answer')
  async readiness(): Promise<Ok> {
    const unreachable = await this.store.unreachable();
    if (unreachable.length > 0)
      throw new ServiceUnavailableException(`Cannot reach ${unreachable.join(' or ')}.`);
    return { status: 'ok' };
  }

  @Get('metrics')
  @Allow('public')
  @Answers(
    200,
    z.string(),
    "Prometheus metrics. Those that name an ingestion or a derived table need a viewer's token",
  )
  @ApiProduces('text/plain')
  @Header('content-type', prometheusContentType)
  scrape(@Req() { identity, refusal }: FastifyRequest): Promise<string> {
    // A scraper whose token has expired must get an error, and not silently lose some series.
    if (refusal !== undefined) throw new UnauthorizedException(refusal);
    return this.metrics.scrape(identity);
  }
}
