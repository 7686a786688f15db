import { Module } from '@nestjs/common';
import { MonitoringModule } from '../monitoring/monitoring.module.ts';
import { WebhookSender } from './webhook-sender.ts';
import { EventsController } from './events.controller.ts';
import { EventsService } from './events.service.ts';
import { Publisher } from './publisher.ts';
import { WebhooksController } from './webhooks.controller.ts';
import { WebhooksService } from './webhooks.service.ts';

@Module({
  imports: [MonitoringModule],
  controllers: [EventsController, WebhooksController],
  providers: [WebhookSender, EventsService, Publisher, WebhooksService],
  exports: [WebhooksService],
})
export class EventsModule {}
