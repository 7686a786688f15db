import { queryOrderSchema, type QueryOrder, type QueryOutcome } from '@laketender/contracts/query-work';
import { encryptAnswer } from '../encryption/answer-key.ts';
import { databaseNow } from '../sql.ts';
import { storable } from '../storable.ts';
import { ANSWER_LIFETIME } from '../tasks/kinds.ts';
import { Repository } from './repository.ts';

/** A worker's access to queries. A query is never retried: its caller can submit it again. */
export class QueryRepository extends Repository {
  /** Starts a query under a task's lease. Returns null if its caller has left. */
  async start(id: string, holder: string): Promise<QueryOrder | null> {
    const [row] = await this.db.query.updateManyAndReturn({
      where: { id, state: 'queued' },
      data: { state: 'running', holder },
      select: { order: true },
    });
    return row ? queryOrderSchema.parse(row.order) : null;
  }

  /** Whether a running query's caller still waits for it. */
  async isWanted(id: string): Promise<boolean> {
    return (await this.db.query.count({ where: { id, state: 'running' } })) > 0;
  }

  /** Fails the running queries whose lease has ended. */
  async failAbandoned(): Promise<void> {
    await this.db.query.updateMany({
      where: { state: 'running', holder: null },
      data: {
        state: 'failed',
        error: 'Its worker has died. Ask again.',
        finishedAt: await databaseNow(this.db),
      },
    });
  }

  /** Deletes the answers that a replica did not live to fetch. */
  async deleteUnfetchedAnswers(): Promise<void> {
    await this.db.$executeRaw`DELETE FROM query_answers WHERE "createdAt" <= now() - ${ANSWER_LIFETIME}`;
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
        holder: null,
        // An error message can quote a value, so it is stored only for a query that appears in a list.
        error: result.kind === 'error' && row.list !== null ? storable(result.message) : null,
        rows: result.kind === 'sql' ? result.rows.length : result.kind === 'export' ? result.rows : null,
        finishedAt: await databaseNow(this.db),
      },
    });
  }
}
