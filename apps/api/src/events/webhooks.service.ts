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
import { Prisma, type DeliveryRow, type WebhookRow } from '@laketender/store/models';
import { Store } from '@laketender/store/store';
import { Injectable, NotFoundException, UnprocessableEntityException } from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';
import { messageSchema, SECRET_PREFIX } from './webhook-sender.ts';

@Injectable()
export class WebhooksService {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
  ) {}

  async list({ cursor, limit }: PageQuery): Promise<Page<Webhook>> {
    const where = { name: { gt: keyAfter(cursor, slugSchema) } };
    const rows = await this.store.db.webhook.findMany({ where, orderBy: { name: 'asc' }, take: limit + 1 });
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
    const data = { ...settings, url, teams: settings.teams ?? Prisma.DbNull };
    const [changed] = await this.store.db.webhook.updateManyAndReturn({ where: { name }, data });
    if (changed) return this.toWebhook(changed);
    if (url === undefined) throw new UnprocessableEntityException(`The new webhook ${name} needs a \`url\`.`);
    const secret = SECRET_PREFIX + randomBytes(32).toString('base64');
    const [made] = await this.store.db.webhook.createManyAndReturn({
      data: { ...data, name, url, secret: keyring.encrypt(secret, 'webhook secret') },
      skipDuplicates: true,
    });
    return made ? { ...this.toWebhook(made), secret } : this.save(name, settings);
  }

  async remove(name: string): Promise<void> {
    if ((await this.store.db.webhook.deleteMany({ where: { name } })).count === 0) throw noSuchWebhook(name);
  }

  async test(name: string, by: string): Promise<Delivery> {
    const event = { id: '0', type: 'test', at: new Date().toISOString(), summary: `A test by ${by}.` };
    return this.store.transaction(async ({ db: tx, announce }) => {
      announce('webhook');
      // The update keeps the webhook from being deleted meanwhile.
      if ((await tx.webhook.updateMany({ where: { name }, data: { name } })).count === 0)
        throw noSuchWebhook(name);
      return toDelivery(await tx.delivery.create({ data: { webhookName: name, event } }));
    });
  }

  async deliveries(name: string, { cursor, limit }: PageQuery): Promise<Page<Delivery>> {
    if ((await this.store.db.webhook.count({ where: { name } })) === 0) throw noSuchWebhook(name);
    const where = { webhookName: name, id: { lt: keyAfter(cursor, z.uuid()) } };
    const rows = await this.store.db.delivery.findMany({ where, orderBy: { id: 'desc' }, take: limit + 1 });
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
