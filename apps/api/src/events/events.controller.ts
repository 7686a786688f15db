import {
  alertQuerySchema,
  alertSchema,
  eventIdSchema,
  eventQuerySchema,
  eventSchema,
  pageOf,
} from '@laketender/contracts';
import type { Alert, AlertQuery, EventQuery, Page } from '@laketender/contracts';
import { Controller, Get, Query, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Allow } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { EventsService } from './events.service.ts';

@Controller('api/v1')
export class EventsController {
  constructor(private readonly events: EventsService) {}

  @Get('events')
  @Allow('viewer')
  @Answers(
    200,
    pageOf(eventSchema),
    'List events, oldest first. With `Accept: text/event-stream`, follow them as server-sent events',
  )
  async list(
    @Query({ schema: eventQuerySchema }) query: EventQuery,
    @Req() { headers }: FastifyRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const cursor = eventIdSchema.safeParse(headers['last-event-id']).data ?? query.cursor;
    if (headers.accept?.startsWith('text/event-stream'))
      await this.events.stream({ ...query, cursor }, reply);
    else await reply.send(await this.events.list(query));
  }

  @Get('alerts')
  @Allow('viewer')
  @Answers(200, pageOf(alertSchema), 'List alerts, newest first')
  alerts(@Query({ schema: alertQuerySchema }) query: AlertQuery): Promise<Page<Alert>> {
    return this.events.alerts(query);
  }
}
