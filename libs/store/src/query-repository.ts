import { queryOrderSchema, type QueryOrder, type QueryOutcome } from '@laketender/contracts';
import { databaseNow } from './clock.ts';
import { encryptAnswer } from './encryption/answer-key.ts';
import type { PrismaClient } from './generated/client.ts';
import { storable } from './storable.ts';

/** No pool can have this name. */
export const QUERY_QUEUE = '_queries';
/** A running query whose worker has not been heard of for so long has died with it. */
export const QUERY_SILENCE_MS = 30_000;

/** A worker's side of the queries. One is run once: whoever asked can ask again. */
export class QueryRepository {
  constructor(private readonly db: PrismaClient) {}

  /** Null if another worker has it, or its caller has left. */
  async claim(id: string): Promise<QueryOrder | null> {
    const [row] = await this.db.query.updateManyAndReturn({
      where: { id, state: 'queued' },
      data: { state: 'running', aliveAt: await databaseNow(this.db) },
      select: { order: true },
    });
    return row ? queryOrderSchema.parse(row.order) : null;
  }

  /** Says whether it is still wanted. */
  async renew(id: string): Promise<boolean> {
    return (
      (await this.db
        .$executeRaw`UPDATE queries SET "aliveAt" = now() WHERE id = ${id}::uuid AND state = 'running'`) > 0
    );
  }

  async finish(id: string, outcome: QueryOutcome): Promise<void> {
    const { result } = outcome;
    const where = { id, state: 'running' } as const;
    const row = await this.db.query.findFirst({ where, select: { answerKey: true, list: true } });
    if (!row) return;
    if (row.answerKey !== null) {
      const encrypted = encryptAnswer(row.answerKey, JSON.stringify(outcome), id);
      await this.db.$executeRaw`
        INSERT INTO query_answers ("queryId", encrypted)
        SELECT id, ${encrypted}::bytea FROM queries WHERE id = ${id}::uuid AND state = 'running' FOR KEY SHARE`;
    }
    await this.db.query.updateMany({
      where,
      data: {
        state: result.kind === 'error' ? 'failed' : 'succeeded',
        // A message can quote a value, so it is kept only where a list shows it.
        error: result.kind === 'error' && row.list !== null ? storable(result.message) : null,
        rows: result.kind === 'sql' ? result.rows.length : result.kind === 'export' ? result.rows : null,
        finishedAt: await databaseNow(this.db),
      },
    });
  }
}
