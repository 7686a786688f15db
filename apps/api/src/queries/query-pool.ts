import { setTimeout as sleep } from 'node:timers/promises';
import type { CatalogPlace } from '@laketender/contracts/metastores';
import {
  queryOutcomeSchema,
  type QueryOrder,
  type QueryOutcome,
  type QueryResult,
} from '@laketender/contracts/query-work';
import { AnswerKey } from '@laketender/store/encryption/answer-key';
import { Store } from '@laketender/store/store';
import { inRounds } from '@laketender/store/tasks/task';
import { HttpException, Injectable, ServiceUnavailableException, type OnModuleInit } from '@nestjs/common';
import { TooManyRequestsException } from '../http/too-many-requests.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';

const MAX_CONCURRENT_QUERIES = 16;
const MAX_WAIT_MS = 120_000;
const MAX_PAUSE_MS = 100;
const EXPIRY_PAUSE_MS = 5000;
/** How long to wait before concluding that there is no worker, since a new one has yet to register itself. */
const WORKER_GRACE_MS = 3000;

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
  /** Where an export is registered. */
  catalog?: CatalogPlace | undefined;
}

/** Hands queries to the query workers. The API itself reads no rows. */
@Injectable()
export class QueryPool implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly tasks: BackgroundTasks,
    private readonly shutdown: Shutdown,
  ) {}

  onModuleInit(): void {
    this.tasks.add(
      inRounds('answer-expiry', EXPIRY_PAUSE_MS, () => this.store.queries.deleteUnfetchedAnswers()),
    );
  }

  /**
   * Queues a query and returns its id at once. The outcome is stored only if a key is given to encrypt it
   * with.
   */
  async submit({ order, owner, list, catalog }: Submission, key?: AnswerKey): Promise<string> {
    const query = { order, owner, list, answerKey: key?.publicKey };
    const id = await this.store.transaction(async (tx) => {
      const submitted = await tx.queries.submit(query, MAX_CONCURRENT_QUERIES);
      if (submitted && catalog) await tx.catalogSyncs.declareForExport(submitted, catalog);
      return submitted;
    });
    if (id === undefined)
      throw new TooManyRequestsException(`One caller can have ${MAX_CONCURRENT_QUERIES} queries at once.`, 1);
    return id;
  }

  /**
   * Runs a query and waits for its outcome, leaving none of the result's rows in the database. If `signal`
   * aborts, the query is cancelled.
   */
  async run(submission: Submission, signal?: AbortSignal): Promise<QueryOutcome> {
    const key = new AnswerKey();
    const id = await this.submit(submission, key);
    try {
      return await this.outcomeOf(id, key, signal);
    } finally {
      await this.store.queries.close(id, submission.list !== undefined);
    }
  }

  private async outcomeOf(
    id: string,
    key: AnswerKey,
    signal: AbortSignal | undefined,
  ): Promise<QueryOutcome> {
    const start = performance.now();
    while (!signal?.aborted && !this.shutdown.signal.aborted) {
      const waitedMs = performance.now() - start;
      await sleep(Math.min(10 + waitedMs / 20, MAX_PAUSE_MS));
      const row = await this.store.queries.stateOf(id);
      if (row.state !== 'queued' && row.state !== 'running') {
        const answer = await this.store.queries.encryptedAnswerOf(id);
        if (answer) return queryOutcomeSchema.parse(JSON.parse(key.decrypt(answer, id)));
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
    if (!(await this.store.workers.live()).some(({ querySlots, draining }) => querySlots > 0 && !draining))
      throw new ServiceUnavailableException(
        'No worker takes queries. Start one with `laketender worker --query-slots 2`.',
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
