import {
  deliverySchema,
  webhookSchema,
  webhookSettingsSchema,
  type Delivery,
  type Webhook,
  type WebhookSettings,
} from '@laketender/contracts/events';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Put, Query } from '@nestjs/common';
import { Allow, CurrentCaller } from '../auth/access.ts';
import { Answers, Name } from '../http/route.ts';
import { WebhooksService } from './webhooks.service.ts';

@Controller('api/v1/webhooks')
export class WebhooksController {
  constructor(private readonly webhooks: WebhooksService) {}

  @Get()
  @Allow('admin')
  @Answers(200, pageOf(webhookSchema), 'List webhooks')
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Webhook>> {
    return this.webhooks.list(query);
  }

  @Put(':name')
  @Allow('admin')
  @Answers(200, webhookSchema, 'Make or change a webhook')
  save(
    @Name() name: string,
    @Body({ schema: webhookSettingsSchema }) body: WebhookSettings,
  ): Promise<Webhook> {
    return this.webhooks.save(name, body);
  }

  @Delete(':name')
  @Allow('admin')
  @Answers(204, undefined, 'Delete a webhook and its deliveries')
  remove(@Name() name: string): Promise<void> {
    return this.webhooks.remove(name);
  }

  @Post(':name/test')
  @Allow('admin')
  @Answers(202, deliverySchema, 'Send a test')
  test(@Name() name: string, @CurrentCaller() caller: Caller): Promise<Delivery> {
    return this.webhooks.test(name, caller.name);
  }

  @Get(':name/deliveries')
  @Allow('admin')
  @Answers(200, pageOf(deliverySchema), "List a webhook's deliveries, newest first")
  deliveries(
    @Name() name: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<Delivery>> {
    return this.webhooks.deliveries(name, query);
  }
}
