import { queryOrderSchema, type QueryOrder, type QueryOutcome } from '@laketender/contracts/query-work';
import { databaseNow } from './clock.ts';
import { encryptAnswer } from './encryption/answer-key.ts';
import type { PrismaClient } from './generated/client.ts';
import { storable } from './storable.ts';

/** The name of the queue for queries. No pool can have this name. */
export const QUERY_QUEUE = '_queries';
/** A running query counts as dead once its worker has not reported for this long. */
export const QUERY_SILENCE_MS = 30_000;

/** A worker's access to queries. A query is never retried: its caller can submit it again. */
export class QueryRepository {
  constructor(private readonly db: PrismaClient) {}

  /** Claims a query. Returns null if another worker has it, or its caller has left. */
  async claim(id: string): Promise<QueryOrder | null> {
    const [row] = await this.db.query.updateManyAndReturn({
      where: { id, state: 'queued' },
      data: { state: 'running', aliveAt: await databaseNow(this.db) },
      select: { order: true },
    });
    return row ? queryOrderSchema.parse(row.order) : null;
  }

  /** Records that the query is still running. Returns whether its caller still wants it. */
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
        // An error message can quote a value, so it is stored only for a query that appears in a list.
        error: result.kind === 'error' && row.list !== null ? storable(result.message) : null,
        rows: result.kind === 'sql' ? result.rows.length : result.kind === 'export' ? result.rows : null,
        finishedAt: await databaseNow(this.db),
      },
    });
  }
}
