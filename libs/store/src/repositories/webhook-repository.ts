import type { WebhookSettings } from '@laketender/contracts/events';
import type { WebhookRow } from '../rows/models.ts';
import { nullableJson } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';

/** Webhooks. Their URLs and secrets are passed in and out encrypted. */
export class WebhookRepository extends Repository {
  find(name: string): Promise<WebhookRow | null> {
    return this.db.webhook.findUnique({ where: { name } });
  }

  /** Lists one page by name, or all. */
  list(range?: PageRange): Promise<WebhookRow[]> {
    return this.db.webhook.findMany({
      where: { name: { gt: range?.after } },
      orderBy: { name: 'asc' },
      take: range?.take,
    });
  }

  /** Returns undefined if the name is taken. */
  async create(
    name: string,
    settings: WebhookSettings & Pick<WebhookRow, 'url' | 'secret'>,
  ): Promise<WebhookRow | undefined> {
    const data = { ...settings, name, teams: nullableJson(settings.teams ?? null) };
    const [row] = await this.db.webhook.createManyAndReturn({ data, skipDuplicates: true });
    return row;
  }

  /** Without a `url`, the stored one stays. Returns undefined if no webhook has the name. */
  async change(name: string, settings: WebhookSettings): Promise<WebhookRow | undefined> {
    const data = { ...settings, teams: nullableJson(settings.teams ?? null) };
    const [row] = await this.db.webhook.updateManyAndReturn({ where: { name }, data });
    return row;
  }

  /** Returns whether the webhook existed. */
  async delete(name: string): Promise<boolean> {
    return (await this.db.webhook.deleteMany({ where: { name } })).count > 0;
  }
}
