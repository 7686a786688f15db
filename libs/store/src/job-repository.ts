import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NewJob } from '@laketender/contracts/job-requests';
import type { AttemptOutcome, Baseline } from '@laketender/contracts/work';
import { databaseNow } from './clock.ts';
import { Prisma, type Job, type PrismaClient, type Table } from './generated/client.ts';
import type { Log } from './log.ts';
import type { Queues } from './queues.ts';
import { isUniqueViolation } from './rows.ts';
import { storable, storableJson } from './storable.ts';

export const MAX_FAILURES = 3;
const RETRY_DELAY_MS = 2000;
const STORAGE_RETRY_MS = 5000;
const ANNOUNCE_TIMEOUT_MS = 2000;

const NOW = Prisma.sql`date_trunc('milliseconds', now() AT TIME ZONE 'UTC')`;
/**
 * The SQL condition for a row of `jobs` to start: the job is due, and its table is free or it is a dry run.
 */
const MAY_START = Prisma.sql`
  state = 'queued' AND "cancelledBy" IS NULL AND ("notBefore" IS NULL OR "notBefore" <= ${NOW})
  AND ("dryRun" OR NOT EXISTS (SELECT FROM jobs AS other WHERE other."heldTableId" = jobs."tableId"))`;

export const WAITING_FOR_STORAGE = "The table's storage does not answer. The job starts when it does.";
export const ABANDONED = 'Its worker stopped answering.';

export type JobRow = Job & { table: Table };
export type ClaimedJob = Job & { table: Omit<Table, 'facts'> };

/** One run of a job. An attempt may change the job only until a later attempt takes over. */
export type Attempt = Pick<Job, 'id' | 'tableId' | 'attempts' | 'failures'>;

interface Submission {
  request: NewJob;
  requestedBy: string;
  reason: string;
  idempotencyKey?: string;
}

/** Every change to a job's state. Each is one conditional statement, so any number of processes may race. */
export class JobRepository {
  constructor(
    private readonly db: PrismaClient,
    private readonly queues: Queues,
    private readonly log: Log,
  ) {}

  /**
   * Records a job and wakes a worker. If the table already has a job with the idempotency key,
   * returns that job.
   */
  async submit(table: Pick<Table, 'id' | 'pool'>, submission: Submission): Promise<Job> {
    const { service, dryRun } = submission.request;
    const data = {
      ...submission,
      cause: submission.reason,
      service,
      dryRun,
      tableId: table.id,
      pool: table.pool,
    };
    const [created] = await this.db.job.createManyAndReturn({
      data,
      skipDuplicates: true,
    });
    if (created) await this.announce(created.pool, [created]);
    const job = created ?? (await this.findByKey(table.id, submission.idempotencyKey));
    if (!job) throw new Error(`Table ${table.id} was unregistered while a job was submitted for it.`);
    return job;
  }

  async findByKey(tableId: string, idempotencyKey: string | undefined): Promise<Job | null> {
    if (idempotencyKey === undefined) return null;
    return this.db.job.findFirst({ where: { tableId, idempotencyKey } });
  }

  /** The path of the job's table. */
  async pathOf(id: string): Promise<string | undefined> {
    const [table] = await this.db.$queryRaw<Pick<Table, 'path'>[]>`
      SELECT path FROM tables JOIN jobs ON "tableId" = tables.id WHERE jobs.id = ${id}::uuid`;
    return table?.path;
  }

  /** Postpones a job for a few seconds, without using up an attempt. */
  async waitForStorage(id: string): Promise<void> {
    await this.db.$executeRaw`
      UPDATE jobs SET reason = ${WAITING_FOR_STORAGE}, "notBefore" = ${later(STORAGE_RETRY_MS)}
      WHERE id = ${id}::uuid AND ${MAY_START}`;
  }

  /** Starts an attempt, unless the job is not due or another job is running on its table. */
  async claim(id: string, pool: string, leaseMs: number): Promise<ClaimedJob | undefined> {
    const [claimed] = await this.db.$queryRaw<Job[]>`
      WITH claimed AS (
        UPDATE jobs SET state = 'running', "eventDue" = true, attempts = attempts + 1,
          reason = CASE WHEN reason = ${WAITING_FOR_STORAGE} THEN cause ELSE reason END,
          "heldTableId" = CASE WHEN NOT "dryRun" THEN "tableId" END,
          "leaseExpiresAt" = ${later(leaseMs)}, "startedAt" = coalesce("startedAt", ${NOW})
        WHERE id = ${id}::uuid AND pool = ${pool} AND ${MAY_START}
        RETURNING *
      ), noted AS (
        INSERT INTO job_attempts ("jobId", number, host, "startedAt")
        SELECT id, attempts, ${hostname()}, ${NOW} FROM claimed
      )
      SELECT * FROM claimed`.catch((error: unknown) => {
      // Another job took the table at the same moment.
      if (isUniqueViolation(error)) return [];
      throw error;
    });
    if (!claimed) return undefined;
    const table = await this.db.table.findUnique({ where: { id: claimed.tableId }, omit: { facts: true } });
    return table ? { ...claimed, table } : undefined;
  }

  /** Extends an attempt's lease. Returns undefined if this attempt no longer owns the job. */
  async renew(
    attempt: Attempt,
    leaseMs: number,
    progress: string | undefined,
  ): Promise<Pick<Job, 'cancelledBy'> | undefined> {
    const [job] = await this.db.$queryRaw<Pick<Job, 'cancelledBy'>[]>`
      UPDATE jobs SET "leaseExpiresAt" = ${later(leaseMs)},
        progress = coalesce(${progress === undefined ? null : storable(progress)}, progress)
      WHERE ${stillRunning(attempt)} RETURNING "cancelledBy"`;
    return job;
  }

  async keepBaseline(attempt: Attempt, baseline: Baseline): Promise<void> {
    await this.db.$executeRaw`
      UPDATE jobs SET baseline = ${JSON.stringify(baseline)}::jsonb WHERE ${stillRunning(attempt)}`;
  }

  /**
   * Ends a queued job, or asks the worker of a running one to stop it. A job that has ended stays as it is.
   */
  async cancel(id: string, cancelledBy: string): Promise<void> {
    await this.db.job.updateMany({
      where: { id, state: { in: ['queued', 'running'] }, cancelledBy: null },
      data: { cancelledBy },
    });
    await this.endCancelled({ id });
  }

  /** Ends an attempt and frees its table. A fault that may be transient puts the job back in the queue. */
  async settle(attempt: Attempt, outcome: AttemptOutcome): Promise<void> {
    await this.release(attempt, outcome, nextState(attempt, outcome));
  }

  /**
   * Makes the queue agree with the database: takes jobs back from dead workers, and announces
   * all jobs that are due.
   */
  async reconcile(pool: string): Promise<void> {
    await this.recover({ leaseExpiresAt: { lt: await databaseNow(this.db) } });
    await this.endCancelled({ pool });
    await this.announceDue(Prisma.sql`pool = ${pool}`);
  }

  /** Moves the queued jobs of these tables to the pools that the tables are in now. */
  async followTables(tableIds: string[]): Promise<void> {
    await this.db.$executeRaw`
      UPDATE jobs SET pool = tables.pool FROM tables
      WHERE tables.id = ANY (${tableIds}::uuid[]) AND "tableId" = tables.id AND state = 'queued' AND jobs.pool <> tables.pool`;
  }

  /**
   * Requeues all running jobs without waiting for their leases to expire. Call it only when no
   * worker is alive.
   */
  async recoverAll(): Promise<void> {
    await this.recover({});
    await this.db.worker.deleteMany();
  }

  /**
   * Requeues abandoned jobs. A job is requeued even after its last allowed failure, since only a worker can
   * check whether it had committed.
   */
  private async recover(filter: Prisma.JobWhereInput): Promise<void> {
    for (const attempt of await this.db.job.findMany({ where: { state: 'running', ...filter } })) {
      await this.release(attempt, { kind: 'failed', reason: ABANDONED }, retryOf(attempt, ABANDONED));
    }
  }

  private async release(
    attempt: Attempt,
    { kind, reason }: Pick<AttemptOutcome, 'kind' | 'reason'>,
    next: Prisma.Sql,
  ): Promise<void> {
    const [job] = await this.db.$queryRaw<Pick<Job, 'cancelledBy'>[]>`
      WITH released AS (
        UPDATE jobs SET "heldTableId" = NULL, "leaseExpiresAt" = NULL, progress = NULL, "eventDue" = true, ${next}
        WHERE ${stillRunning(attempt)} RETURNING id, attempts, "tableId", "cancelledBy"
      ), noted AS (
        UPDATE job_attempts SET "endedAt" = ${NOW}, outcome = ${kind}, reason = ${storable(reason)}
        FROM released WHERE "jobId" = released.id AND number = released.attempts
      ), prompted AS (
        UPDATE tables SET "nextObservationAt" = 'epoch', "nextDecisionAt" = 'epoch'
        FROM released WHERE tables.id = released."tableId"
      )
      SELECT "cancelledBy" FROM released`;
    if (!job) return;
    if (job.cancelledBy !== null) await this.endCancelled({ id: attempt.id });
    await this.announceDue(Prisma.sql`"tableId" = ${attempt.tableId}::uuid`);
  }

  /** Ends the queued jobs that someone has cancelled, since no worker will claim them. */
  private async endCancelled(filter: Prisma.JobWhereInput): Promise<void> {
    const where = { ...filter, state: 'queued', cancelledBy: { not: null } } as const;
    for (const { id, attempts, cancelledBy } of await this.db.job.findMany({ where })) {
      const when =
        attempts === 0
          ? 'before it started.'
          : 'between attempts. The timeline shows what an earlier one left.';
      await this.db.job.updateMany({
        where: { ...where, id },
        data: {
          state: 'cancelled',
          eventDue: true,
          reason: `Cancelled by ${cancelledBy} ${when}`,
          finishedAt: await databaseNow(this.db),
        },
      });
    }
  }

  /**
   * Announces the jobs that are due. Of the jobs that need a table to themselves, only the oldest is
   * announced. The next is announced when that one ends.
   */
  private async announceDue(filter: Prisma.Sql): Promise<void> {
    const jobs = await this.db.$queryRaw<Pick<Job, 'id' | 'attempts' | 'pool'>[]>`
      SELECT id, attempts, pool FROM (
        SELECT id, attempts, pool, "dryRun",
          row_number() OVER (PARTITION BY "tableId", pool, "dryRun" ORDER BY id) AS place
        FROM jobs WHERE ${filter} AND ${MAY_START}
      ) AS due
      WHERE "dryRun" OR place = 1 ORDER BY id LIMIT 1000`;
    for (const pool of new Set(jobs.map((job) => job.pool))) {
      const ofPool = jobs.filter((job) => job.pool === pool);
      await this.announce(pool, ofPool);
    }
  }

  /**
   * A queue that is slow or down must not fail the caller: the job is recorded, and `reconcile` repeats this.
   */
  private async announce(pool: string, jobs: Pick<Job, 'id' | 'attempts'>[]): Promise<void> {
    if (!this.queues.connected) return;
    const announced = this.queues
      .announce(pool, jobs)
      .catch((error: Error) =>
        this.log(`Could not reach the queue of pool ${pool}: ${error.message}`, { level: 'error' }),
      );
    await Promise.race([announced, sleep(ANNOUNCE_TIMEOUT_MS, undefined, { ref: false })]);
  }
}

/** Whether the job goes back in the queue after this outcome. */
export function runsAgain({ failures }: Attempt, outcome: AttemptOutcome): boolean {
  if (outcome.kind !== 'failed') return outcome.kind === 'interrupted';
  return outcome.retryable && failures + 1 < MAX_FAILURES;
}

/** What is set on a job as its attempt ends. */
function nextState(attempt: Attempt, outcome: AttemptOutcome): Prisma.Sql {
  const reason = storable(outcome.reason);
  if (outcome.kind === 'interrupted') return Prisma.sql`state = 'queued', reason = ${reason}`;
  if (runsAgain(attempt, outcome)) return retryOf(attempt, reason);
  const failures = attempt.failures + (outcome.kind === 'failed' ? 1 : 0);
  const result = JSON.stringify(storableJson(outcome.result ?? {}));
  return Prisma.sql`state = ${outcome.kind}::"JobState", reason = ${reason}, failures = ${failures},
    result = ${result}::jsonb, "finishedAt" = ${NOW}`;
}

function retryOf(attempt: Attempt, cause: string): Prisma.Sql {
  const failures = attempt.failures + 1;
  const isLast = failures >= MAX_FAILURES;
  const reason = `Attempt ${attempt.attempts} failed${isLast ? '' : ', and the job runs again'}. ${cause}`;
  return Prisma.sql`state = 'queued', reason = ${reason}, failures = ${failures},
    "notBefore" = ${isLast ? null : later(RETRY_DELAY_MS * failures ** 2)}`;
}

function stillRunning({ id, attempts }: Attempt): Prisma.Sql {
  return Prisma.sql`id = ${id}::uuid AND attempts = ${attempts} AND state = 'running'`;
}

function later(ms: number): Prisma.Sql {
  return Prisma.sql`${NOW} + ${ms}::float8 * interval '1 millisecond'`;
}
