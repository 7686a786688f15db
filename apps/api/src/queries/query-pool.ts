import { setTimeout as sleep } from 'node:timers/promises';
import {
  queryOutcomeSchema,
  type QueryOrder,
  type QueryOutcome,
  type QueryResult,
} from '@laketender/contracts/query-work';
import { AnswerKey } from '@laketender/store/encryption/answer-key';
import type { Prisma } from '@laketender/store/models';
import { QUERY_QUEUE, QUERY_SILENCE_MS } from '@laketender/store/query-repository';
import { Store } from '@laketender/store/store';
import {
  HttpException,
  Injectable,
  ServiceUnavailableException,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { TooManyRequestsException } from '../auth/rate-limits.ts';
import { Leadership } from '../scheduler/leadership.ts';

const MAX_CONCURRENT_QUERIES = 16;
const ADMISSION_LOCK = 0x71756572;
const MAX_WAIT_MS = 120_000;
const MAX_PAUSE_MS = 100;
const ANNOUNCE_EVERY_MS = 5000;
/** How long to wait before concluding that there is no worker, since a new one has yet to register itself. */
const WORKER_GRACE_MS = 3000;
const REDIS_IS_AWAY = 'Redis is away, so no query can start.';

type Failure = Extract<QueryResult, { kind: 'error' }>;

const STATUSES: Record<Failure['cause'], number> = {
  invalid: 400,
  'unknown-name': 400,
  forbidden: 403,
  limit: 422,
  refused: 422,
  fault: 503,
};

export interface Submission {
  order: QueryOrder;
  /** The owner whose limit of concurrent queries this query counts against. */
  owner: string;
  list?: string | undefined;
}

/** Hands queries to the query workers. The API itself reads no rows. */
@Injectable()
export class QueryPool implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly leadership: Leadership,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('clean up queries', ANNOUNCE_EVERY_MS, () => this.tidy());
  }

  /**
   * Queues a query and returns its id at once. The outcome is stored only if a key is given to encrypt it
   * with.
   */
  async submit({ order, owner, list }: Submission, key?: AnswerKey): Promise<string> {
    const { db, queues } = this.store;
    if (!queues.connected) throw new ServiceUnavailableException(REDIS_IS_AWAY);
    const id = await this.admit({ order, owner, list, answerKey: key?.publicKey });
    await queues.announce(QUERY_QUEUE, [{ id, attempts: 0 }]).catch(async (error: unknown) => {
      // A query whose caller was told of a failure must not run later. One that a worker has already taken
      // continues.
      const { count } = await db.query.deleteMany({ where: { id, state: 'queued' } });
      if (count > 0) throw error;
    });
    return id;
  }

  /**
   * Records a query if its owner is below the concurrency limit. The lock serializes the count and the insert
   * across replicas.
   */
  private admit(data: Prisma.QueryCreateInput): Promise<string> {
    const { owner } = data;
    return this.store.db.$transaction(async (tx) => {
      await tx.$executeRaw`SELECT pg_advisory_xact_lock(${ADMISSION_LOCK}::int, hashtext(${owner}))`;
      if (
        (await tx.query.count({ where: { owner, state: { in: ['queued', 'running'] } } })) >=
        MAX_CONCURRENT_QUERIES
      )
        throw new TooManyRequestsException(
          `One caller can have ${MAX_CONCURRENT_QUERIES} queries at once.`,
          1,
        );
      return (await tx.query.create({ data, select: { id: true } })).id;
    });
  }

  /**
   * Runs a query and waits for its outcome, leaving none of the result's rows in the database. If `signal`
   * aborts, the query is cancelled.
   */
  async run(submission: Submission, signal?: AbortSignal): Promise<QueryOutcome> {
    const key = new AnswerKey();
    const id = await this.submit(submission, key);
    const { query, queryAnswer } = this.store.db;
    try {
      return await this.outcomeOf(id, key, signal);
    } finally {
      const cancelled = { state: 'cancelled', finishedAt: new Date() } as const;
      await query.updateMany({ where: { id, finishedAt: null }, data: cancelled });
      if (submission.list === undefined) await query.deleteMany({ where: { id } });
      else await queryAnswer.deleteMany({ where: { queryId: id } });
    }
  }

  private async outcomeOf(
    id: string,
    key: AnswerKey,
    signal: AbortSignal | undefined,
  ): Promise<QueryOutcome> {
    const start = performance.now();
    while (!signal?.aborted && !this.leadership.stopping.aborted) {
      const waitedMs = performance.now() - start;
      await sleep(Math.min(10 + waitedMs / 20, MAX_PAUSE_MS));
      const row = await this.store.db.query.findUniqueOrThrow({
        where: { id },
        select: { state: true, error: true },
      });
      if (row.state !== 'queued' && row.state !== 'running') {
        const answer = await this.store.db.queryAnswer.findUnique({ where: { queryId: id } });
        if (answer) return queryOutcomeSchema.parse(JSON.parse(key.decrypt(answer.encrypted, id)));
        throw new ServiceUnavailableException(row.error ?? 'The answer was lost on its way. Ask again.');
      }
      if (row.state === 'queued' && waitedMs > WORKER_GRACE_MS) await this.checkWaiting(waitedMs);
    }
    throw new ServiceUnavailableException(
      'The query was stopped, since its caller left or the server is stopping.',
    );
  }

  private async checkWaiting(waitedMs: number): Promise<void> {
    if (waitedMs > MAX_WAIT_MS)
      throw new ServiceUnavailableException(`Every query slot was busy for ${MAX_WAIT_MS / 1000} s.`);
    if (!(await this.store.queues.answer())) throw new ServiceUnavailableException(REDIS_IS_AWAY);
    const where = { querySlots: { gt: 0 }, draining: false, expiresAt: { gt: await this.store.now() } };
    if ((await this.store.db.worker.count({ where })) === 0)
      throw new ServiceUnavailableException(
        'No worker takes queries. Start one with `laketender worker --query-slots 2`.',
      );
  }

  /** Cleans up after a dead worker, a dead replica or a lost queue. */
  private async tidy(): Promise<void> {
    const { db, queues } = this.store;
    const [{ isDue }] = await db.$queryRaw<[{ isDue: boolean }]>`
      SELECT EXISTS (SELECT FROM queries WHERE state IN ('queued', 'running'))
        OR EXISTS (SELECT FROM query_answers) AS "isDue"`;
    if (!isDue) return;
    const now = await this.store.now();
    const silent = { lt: new Date(now.getTime() - QUERY_SILENCE_MS) };
    await db.query.updateMany({
      where: { state: 'running', aliveAt: silent },
      data: { state: 'failed', error: 'Its worker has died. Ask again.', finishedAt: now },
    });
    await db.queryAnswer.deleteMany({ where: { createdAt: silent } });
    const waiting = await db.query.findMany({ where: { state: 'queued' }, select: { id: true }, take: 1000 });
    if (waiting.length > 0 && queues.connected)
      await queues.announce(
        QUERY_QUEUE,
        waiting.map(({ id }) => ({ id, attempts: 0 })),
      );
  }
}

/** Returns the outcome's result if it is of this kind, and otherwise throws its failure. */
export function resultOf<Kind extends QueryResult['kind']>(
  { result }: QueryOutcome,
  kind: Kind,
  statuses: Partial<typeof STATUSES> = {},
): Extract<QueryResult, { kind: Kind }> {
  if (result.kind === 'error')
    throw new HttpException(result.message, statuses[result.cause] ?? STATUSES[result.cause]);
  if (result.kind !== kind) throw new Error(`A worker answered an order for ${kind} with ${result.kind}.`);
  return result as Extract<QueryResult, { kind: Kind }>;
}
