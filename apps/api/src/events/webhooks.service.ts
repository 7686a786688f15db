import { randomBytes } from 'node:crypto';
import {
  webhookSchema,
  type Delivery,
  type Webhook,
  type WebhookSettings,
} from '@laketender/contracts/events';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { slugSchema } from '@laketender/contracts/text';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { DeliveryRow, WebhookRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { Injectable, NotFoundException, UnprocessableEntityException } from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { messageSchema, SECRET_PREFIX } from './webhook-sender.ts';

@Injectable()
export class WebhooksService {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
  ) {}

  async list({ cursor, limit }: PageQuery): Promise<Page<Webhook>> {
    const rows = await this.store.webhooks.list(pageRangeOf({ cursor, limit }, slugSchema));
    return toPage(
      rows.map((row) => this.toWebhook(row)),
      limit,
      ({ name }) => name,
    );
  }

  async save(name: string, settings: WebhookSettings): Promise<Webhook> {
    const { keyring } = this.store.secrets;
    if (settings.url !== undefined) this.check(settings.url);
    const url = settings.url && keyring.encrypt(settings.url, 'webhook URL');
    const changed = await this.store.webhooks.change(name, { ...settings, url });
    if (changed) return this.toWebhook(changed);
    if (url === undefined) throw new UnprocessableEntityException(`The new webhook ${name} needs a \`url\`.`);
    const secret = SECRET_PREFIX + randomBytes(32).toString('base64');
    const created = await this.store.webhooks.create(name, {
      ...settings,
      url,
      secret: keyring.encrypt(secret, 'webhook secret'),
    });
    return created ? { ...this.toWebhook(created), secret } : this.save(name, settings);
  }

  async remove(name: string): Promise<void> {
    if (!(await this.store.webhooks.delete(name))) throw noSuchWebhook(name);
  }

  async test(name: string, by: string): Promise<Delivery> {
    const event = { id: '0', type: 'test', at: new Date().toISOString(), summary: `A test by ${by}.` };
    const row = await this.store.transaction((tx) => tx.deliveries.enqueueTest(name, event));
    if (!row) throw noSuchWebhook(name);
    return toDelivery(row);
  }

  async deliveries(name: string, { cursor, limit }: PageQuery): Promise<Page<Delivery>> {
    if (!(await this.store.webhooks.find(name))) throw noSuchWebhook(name);
    const rows = await this.store.deliveries.list(name, pageRangeOf({ cursor, limit }, z.uuid()));
    return toPage(rows.map(toDelivery), limit, ({ id }) => id);
  }

  private check(url: string): void {
    this.outbound.checkUrl(url);
    const { username, password } = new URL(url);
    if (username || password)
      throw new UnprocessableEntityException(
        'The URL may not hold a user or a password. Its calls are signed.',
      );
  }

  private toWebhook({ name, url, format, events, teams }: WebhookRow): Webhook {
    const { host } = new URL(this.store.secrets.keyring.decrypt(url, 'webhook URL'));
    return webhookSchema.parse({ name, host, format, events, teams: teams ?? undefined });
  }
}

function toDelivery({ id, event, attempts, error, createdAt, nextAttemptAt }: DeliveryRow): Delivery {
  const state = nextAttemptAt ? 'pending' : error === null ? 'delivered' : 'failed';
  const times = { createdAt: createdAt.toISOString(), nextAttemptAt: nextAttemptAt?.toISOString() ?? null };
  return { id, summary: messageSchema.parse(event).summary, state, attempts, error, ...times };
}

function noSuchWebhook(name: string): NotFoundException {
  return new NotFoundException(`No webhook is named "${name}".`);
}
