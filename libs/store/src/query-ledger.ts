import { queryOrderSchema, type QueryOrder, type QueryOutcome } from '@laketender/contracts';
import { databaseNow } from './clock.ts';
import type { PrismaClient } from './generated/client.ts';
import { storable } from './storable.ts';

/** No pool can have this name. */
export const QUERY_QUEUE = '_queries';
/** A running query whose worker has not been heard of for so long has died with it. */
export const QUERY_SILENCE_MS = 30_000;

/** A worker's side of the queries. One is run once: whoever asked can ask again. */
export class QueryLedger {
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
    await this.db.query.updateMany({
      where: { id, state: 'running' },
      data: {
        state: result.kind === 'error' ? 'failed' : 'succeeded',
        outcome: JSON.stringify(outcome),
        error: result.kind === 'error' ? storable(result.message) : null,
        rows: result.kind === 'sql' ? result.rows.length : result.kind === 'export' ? result.rows : null,
        finishedAt: await databaseNow(this.db),
      },
    });
  }
}
