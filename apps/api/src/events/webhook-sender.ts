import { createHmac } from 'node:crypto';
import { messageOf } from '@laketender/common/errors';
import { eventSchema, type Event } from '@laketender/contracts/events';
import { guardedRequest } from '@laketender/security/guarded-request';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { Prisma, WebhookRow } from '@laketender/store/models';
import { storable } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Leadership } from '../scheduler/leadership.ts';

export const SECRET_PREFIX = 'whsec_';
const TIME_LIMIT_MS = 10_000;
const PAUSES_S = [2, 10, 60, 300, 1800, 7200, 21_600];
const CALLS_A_WEBHOOK = 4;

export type Message = Omit<Event, 'type' | 'table' | 'subject'> & { type: string } & Partial<
    Pick<Event, 'table' | 'subject'>
  >;
export const messageSchema = eventSchema
  .partial({ table: true, subject: true })
  .extend({ type: eventSchema.shape.summary });

/**
 * Calls webhooks until each delivery is accepted or has run out of attempts. A webhook that hangs delays no
 * other.
 */
@Injectable()
export class WebhookSender implements OnApplicationBootstrap {
  private readonly calls = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
    private readonly leadership: Leadership,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('call webhooks', 1000, () => this.round());
  }

  private async round(): Promise<void> {
    const { webhook, delivery } = this.store.db;
    const isDue = { nextAttemptAt: { lte: new Date() } };
    for (const hook of await webhook.findMany({ where: { deliveries: { some: isDue } } })) {
      const where = { webhookName: hook.name, ...isDue };
      const free = CALLS_A_WEBHOOK - (this.calls.get(hook.name) ?? 0);
      for (
        let started = 0;
        started < Math.min(free, await delivery.count({ where, take: CALLS_A_WEBHOOK }));
        started++
      ) {
        this.count(hook.name, 1);
        void this.drain(hook)
          .catch((error: unknown) =>
            this.options.log(`Cannot deliver to the webhook ${hook.name}: ${messageOf(error)}`),
          )
          .finally(() => this.count(hook.name, -1));
      }
    }
  }

  private count(name: string, change: number): void {
    this.calls.set(name, (this.calls.get(name) ?? 0) + change);
  }

  private async drain(hook: WebhookRow): Promise<void> {
    const { delivery } = this.store.db;
    while (this.leadership.isLeader && !this.leadership.stopping.aborted) {
      const due = await delivery.findFirst({
        where: { webhookName: hook.name, nextAttemptAt: { lte: new Date() } },
        orderBy: { id: 'asc' },
      });
      if (!due) return;
      // If this process dies during the call, the delivery is retried at `nextAttemptAt`.
      const taken = { attempts: due.attempts + 1, nextAttemptAt: new Date(Date.now() + 3 * TIME_LIMIT_MS) };
      if (
        (await delivery.updateMany({ where: { id: due.id, attempts: due.attempts }, data: taken })).count ===
        0
      )
        continue;
      const error = await this.call(hook, due.id, messageSchema.parse(due.event)).then(() => null, causeOf);
      if (!this.leadership.stopping.aborted)
        await delivery.updateMany({ where: { id: due.id }, data: afterTry(due.attempts, error) });
    }
  }

  /** Posts a message, signed according to the Standard Webhooks specification. */
  private async call(hook: WebhookRow, id: string, message: Message): Promise<void> {
    const { keyring } = this.store.secrets;
    const url = keyring.decrypt(hook.url, 'webhook URL');
    const secret = keyring.decrypt(hook.secret, 'webhook secret');
    this.outbound.checkUrl(url);
    const body = JSON.stringify(hook.format === 'slack' ? { text: slackText(message) } : message);
    const timestamp = String(Math.floor(Date.now() / 1000));
    const key = Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64');
    const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
    const response = await guardedRequest(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      },
      body,
      timeoutMs: TIME_LIMIT_MS,
    });
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode < 200 || statusCode > 299) throw new Error(`It answered ${statusCode}.`);
  }
}

function afterTry(earlier: number, error: string | null): Prisma.DeliveryUpdateManyMutationInput {
  const pause = error === null ? undefined : PAUSES_S[earlier];
  return { error, nextAttemptAt: pause === undefined ? null : new Date(Date.now() + pause * 1000) };
}

/**
 * Returns why a call failed. The message names the host but not the URL's path. A host with several addresses
 * fails with one error for each, and the first is used.
 */
function causeOf(error: Error): string {
  return storable(messageOf(error instanceof AggregateError ? error.errors[0] : error));
}

/** Escapes `&`, `<` and `>`, so that a table's name cannot become a link or notify a Slack channel. */
function slackText({ table, summary }: Message): string {
  const text = `Laketender${table ? `, ${table.name}` : ''}: ${summary}`;
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
