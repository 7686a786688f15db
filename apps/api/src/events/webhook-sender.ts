import { createHmac } from 'node:crypto';
import { unlessAborted } from '@laketender/common/abort';
import { messageOf } from '@laketender/common/errors';
import { eventSchema, type Event } from '@laketender/contracts/events';
import { guardedRequest } from '@laketender/security/guarded-request';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { DeliveryRow, WebhookRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { endOf, SHORT_LEASE_MS, type Task } from '@laketender/store/tasks/task';
import { storable } from '@laketender/store/text/storable';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';

export const SECRET_PREFIX = 'whsec_';
const CALL_TIMEOUT_MS = 10_000;
const RETRY_DELAYS_S = [2, 10, 60, 300, 1800, 7200, 21_600];
const CALLS_PER_WEBHOOK = 4;
const WEBHOOK_SLOTS = 256;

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
export class WebhookSender implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
    private readonly tasks: BackgroundTasks,
  ) {}

  onModuleInit(): void {
    this.tasks.add({
      kind: 'webhook',
      slots: WEBHOOK_SLOTS,
      leaseMs: SHORT_LEASE_MS,
      run: (task) => this.run(task),
    });
  }

  /** Makes one webhook's due deliveries, the oldest first. */
  private async run(task: Task): Promise<void> {
    const { webhooks, deliveries } = this.store;
    for (const ended = endOf(task); !ended.aborted;) {
      const hook = await webhooks.find(task.subject);
      const due = await deliveries.due(task.subject, CALLS_PER_WEBHOOK);
      if (!hook || due.length === 0) return;
      await unlessAborted(Promise.all(due.map((each) => this.deliver(hook, each))), task.stopping);
    }
  }

  private async deliver(hook: WebhookRow, delivery: DeliveryRow): Promise<void> {
    const { id, attempts, event } = delivery;
    const retryAt = new Date(Date.now() + 3 * CALL_TIMEOUT_MS);
    if (!(await this.store.deliveries.startAttempt(delivery, retryAt))) return;
    const error = await this.call(hook, id, messageSchema.parse(event)).then(() => null, causeOf);
    await this.store.deliveries.endAttempt(id, {
      error,
      nextAttemptAt: error === null ? null : retryTimeAfter(attempts),
    });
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
      timeoutMs: CALL_TIMEOUT_MS,
    });
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode < 200 || statusCode > 299) throw new Error(`It answered ${statusCode}.`);
  }
}

/** When a failed delivery is tried again, or null if it has run out of attempts. */
function retryTimeAfter(earlierAttempts: number): Date | null {
  const pause = RETRY_DELAYS_S[earlierAttempts];
  return pause === undefined ? null : new Date(Date.now() + pause * 1000);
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
