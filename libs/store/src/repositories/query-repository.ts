import { queryOrderSchema, type QueryOrder, type QueryOutcome } from '@laketender/contracts/query-work';
import { encryptAnswer } from '../encryption/answer-key.ts';
import type { QueryRow } from '../rows/models.ts';
import { databaseNow } from '../sql/statements.ts';
import { ANSWER_LIFETIME } from '../tasks/kinds.ts';
import { storable } from '../text/storable.ts';
import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { Repository, type PageRange } from './repository.ts';

const ADMISSION_LOCK = 0x71756572;

interface NewStoredQuery {
  order: QueryOrder;
  owner: string;
  list: string | undefined;
  answerKey: string | undefined;
}

/**
 * Queries, and their answers on the way to the API. A query is never retried: its caller can submit it again.
 */
export class QueryRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);

  /**
   * Queues a query and returns its id, unless its owner has `maxActive` unfinished ones. Call it in a
   * transaction, whose lock serializes the count and the insert across replicas.
   */
  async submit(data: NewStoredQuery, maxActive: number): Promise<string | undefined> {
    const { owner } = data;
    await this.db.$executeRaw`SELECT pg_advisory_xact_lock(${ADMISSION_LOCK}::int, hashtext(${owner}))`;
    const active = await this.db.query.count({ where: { owner, state: { in: ['queued', 'running'] } } });
    if (active >= maxActive) return undefined;
    const { id } = await this.db.query.create({ data, select: { id: true } });
    this.announce('query');
    return id;
  }

  get(id: string): Promise<QueryRow> {
    return this.db.query.findUniqueOrThrow({ where: { id } });
  }

  stateOf(id: string): Promise<Pick<QueryRow, 'state' | 'error'>> {
    return this.db.query.findUniqueOrThrow({ where: { id }, select: { state: true, error: true } });
  }

  async encryptedAnswerOf(queryId: string): Promise<Uint8Array | undefined> {
    return (await this.db.queryAnswer.findUnique({ where: { queryId } }))?.encrypted;
  }

  /** Lists the queries that were submitted under `list`, newest first. */
  list(list: string, { after, take }: PageRange): Promise<QueryRow[]> {
    return this.db.query.findMany({ where: { list, id: { lt: after } }, orderBy: { id: 'desc' }, take });
  }

  /**
   * Cancels a query that has not ended, and deletes its answer. Unless the query is listed, it is deleted
   * too.
   */
  async close(id: string, isListed: boolean): Promise<void> {
    await this.db.query.updateMany({
      where: { id, finishedAt: null },
      data: { state: 'cancelled', finishedAt: new Date() },
    });
    if (isListed) await this.db.queryAnswer.deleteMany({ where: { queryId: id } });
    else await this.db.query.deleteMany({ where: { id } });
  }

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
    if (result.kind === 'export') await this.catalogSyncs.request(id);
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
