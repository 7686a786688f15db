import {
  alertQuerySchema,
  alertSchema,
  eventIdSchema,
  eventQuerySchema,
  eventSchema,
  type Alert,
  type AlertQuery,
  type EventQuery,
} from '@laketender/contracts/events';
import { pageOf, type Page } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Controller, Get, Query, Req, Res, UseInterceptors } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { CurrentRequestContext, type RequestContext } from '../auth/request-context.ts';
import { Answers } from '../http/route.ts';
import { EventsService } from './events.service.ts';

@Controller('api/v1')
@Concerns('own teams')
@UseInterceptors(MaskingInterceptor)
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
    @CurrentRequestContext() { identity }: RequestContext,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const cursor = eventIdSchema.safeParse(headers['last-event-id']).data ?? query.cursor;
    if (headers.accept?.startsWith('text/event-stream'))
      await this.events.stream({ ...query, cursor }, identity, reply);
    else await reply.send(await this.events.list(query, identity));
  }

  @Get('alerts')
  @Allow('viewer')
  @Answers(200, pageOf(alertSchema), 'List alerts, newest first')
  alerts(
    @Query({ schema: alertQuerySchema }) query: AlertQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Alert>> {
    return this.events.alerts(query, caller);
  }
}
