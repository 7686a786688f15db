import type { Event } from '@laketender/contracts/events';
import type { DeliveryRow } from '../rows/models.ts';
import { databaseNow } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';

/** The calls that are due to webhooks, and those that were made. */
export class DeliveryRepository extends Repository {
  async enqueue(data: { webhookName: string; event: Event }[]): Promise<void> {
    await this.db.delivery.createMany({ data });
    if (data.length > 0) this.announce('webhook');
  }

  /** Queues a test message. Call it in a transaction. Returns undefined if no webhook has the name. */
  async enqueueTest(name: string, event: Record<string, string>): Promise<DeliveryRow | undefined> {
    // The update keeps the webhook from being deleted meanwhile.
    if ((await this.db.webhook.updateMany({ where: { name }, data: { name } })).count === 0) return undefined;
    const row = await this.db.delivery.create({ data: { webhookName: name, event } });
    this.announce('webhook');
    return row;
  }

  /** Lists a webhook's deliveries, newest first. */
  list(webhookName: string, { after, take }: PageRange): Promise<DeliveryRow[]> {
    return this.db.delivery.findMany({
      where: { webhookName, id: { lt: after } },
      orderBy: { id: 'desc' },
      take,
    });
  }

  /** A webhook's first due deliveries, oldest first. */
  async due(webhookName: string, take: number): Promise<DeliveryRow[]> {
    return this.db.delivery.findMany({
      where: { webhookName, nextAttemptAt: { lte: await databaseNow(this.db) } },
      orderBy: { id: 'asc' },
      take,
    });
  }

  /**
   * Counts an attempt. If the process dies during the call, the delivery is due again at `retryAt`. Returns
   * false if another process has started this attempt.
   */
  async startAttempt({ id, attempts }: DeliveryRow, retryAt: Date): Promise<boolean> {
    const data = { attempts: attempts + 1, nextAttemptAt: retryAt };
    return (await this.db.delivery.updateMany({ where: { id, attempts }, data })).count > 0;
  }

  async endAttempt(id: string, data: Pick<DeliveryRow, 'error' | 'nextAttemptAt'>): Promise<void> {
    await this.db.delivery.updateMany({ where: { id }, data });
  }
}
