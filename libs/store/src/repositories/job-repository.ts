import { hostname } from 'node:os';
import type { NewJob } from '@laketender/contracts/job-requests';
import type { AttemptOutcome, Baseline } from '@laketender/contracts/job-work';
import { Prisma, type Job, type Table } from '../generated/client.ts';
import { databaseNow, fromNow, isUniqueViolation, NOW } from '../sql/statements.ts';
import { storable, storableJson } from '../text/storable.ts';
import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { Repository } from './repository.ts';
import { DECIDE_NOW } from './schedule-repository.ts';

export const MAX_FAILURES = 3;
const RETRY_DELAY_MS = 2000;
const STORAGE_RETRY_MS = 5000;

/**
 * The SQL condition for a row of `jobs` to start: the job is due, and its table is free or it is a dry run.
 */
const MAY_START = Prisma.sql`
  state = 'queued' AND "cancelledBy" IS NULL AND ("notBefore" IS NULL OR "notBefore" <= ${NOW})
  AND ("dryRun" OR NOT EXISTS (SELECT FROM jobs AS other WHERE other."heldTableId" = jobs."tableId"))`;

/** What is set on a row of `job_batches` that its job no longer waits for. */
export const WITHDRAWN = Prisma.sql`units = NULL, holder = NULL, failure = NULL`;

const WAITING_FOR_STORAGE = "The table's storage does not answer. The job starts when it does.";
export const ABANDONED = 'Its worker stopped answering.';

export type ClaimedJob = Job & { table: Table };

/** One run of a job. An attempt may change the job only until a later attempt takes over. */
export type Attempt = Pick<Job, 'id' | 'tableId' | 'attempts' | 'failures'>;

interface Submission {
  request: NewJob;
  requestedBy: string;
  reason: string;
  idempotencyKey?: string;
}

/** Every change to a job's state. Each is one conditional statement, so any number of processes may race. */
export class JobRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);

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
    if (created) this.announceChange(table.id);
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
      UPDATE jobs SET reason = ${WAITING_FOR_STORAGE}, "notBefore" = ${fromNow(STORAGE_RETRY_MS)}
      WHERE id = ${id}::uuid AND ${MAY_START}`;
  }

  /**
   * Starts an attempt under a task's lease, unless the job is not due or another job is running on its table.
   */
  async start(id: string, pool: string, holder: string): Promise<ClaimedJob | undefined> {
    const [claimed] = await this.db.$queryRaw<Job[]>`
      WITH claimed AS (
        UPDATE jobs SET state = 'running', "eventDue" = true, attempts = attempts + 1,
          reason = CASE WHEN reason = ${WAITING_FOR_STORAGE} THEN cause ELSE reason END,
          "heldTableId" = CASE WHEN NOT "dryRun" THEN "tableId" END,
          holder = ${holder}::uuid, "startedAt" = coalesce("startedAt", ${NOW})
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
    this.announce('publishing');
    const table = await this.db.table.findUnique({ where: { id: claimed.tableId } });
    return table ? { ...claimed, table } : undefined;
  }

  /** Stores an attempt's progress. Returns who has cancelled the job, if anyone has. */
  async saveProgress(attempt: Attempt, progress: string | undefined): Promise<string | null> {
    const [job] = await this.db.$queryRaw<Pick<Job, 'cancelledBy'>[]>`
      UPDATE jobs SET progress = coalesce(${progress === undefined ? null : storable(progress)}, progress)
      WHERE ${stillRunning(attempt)} RETURNING "cancelledBy"`;
    return job?.cancelledBy ?? null;
  }

  async saveBaseline(attempt: Attempt, baseline: Baseline): Promise<void> {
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

  /** Moves the queued jobs and the other waiting tasks of these tables to the pools that the tables are in now. */
  async followTables(tableIds: string[]): Promise<void> {
    await this.db.$executeRaw`
      UPDATE jobs SET pool = tables.pool FROM tables
      WHERE tables.id = ANY (${tableIds}::uuid[]) AND "tableId" = tables.id AND state = 'queued' AND jobs.pool <> tables.pool`;
    for (const kind of ['job', 'ingestion', 'refresh', 'full-check'] as const) this.announce(kind);
  }

  /**
   * Requeues the running jobs whose lease has ended. A job is requeued even after its last allowed failure,
   * since only a worker can check whether it had committed.
   */
  async recoverAbandoned(): Promise<void> {
    for (const attempt of await this.db.job.findMany({ where: { state: 'running', holder: null } }))
      await this.release(attempt, { kind: 'failed', reason: ABANDONED }, retryOf(attempt, ABANDONED));
    await this.endCancelled({});
  }

  /** How many jobs of a pool are running, and how many of those that `requestedBy` submitted could start. */
  async countActive(pool: string, requestedBy: string): Promise<{ queued: number; running: number }> {
    const [counts] = await this.db.$queryRaw<[{ queued: number; running: number }]>`
      SELECT count(*) FILTER (WHERE state = 'running')::int AS running,
        count(*) FILTER (WHERE state = 'queued' AND "requestedBy" = ${requestedBy} AND reason <> ${WAITING_FOR_STORAGE})::int AS queued
      FROM jobs WHERE pool = ${pool} AND state IN ('queued', 'running')`;
    return counts;
  }

  private async release(
    attempt: Attempt,
    { kind, reason }: Pick<AttemptOutcome, 'kind' | 'reason'>,
    next: Prisma.Sql,
  ): Promise<void> {
    // An attempt that failed may have committed too. The request comes first, so that a crash here cannot lose it.
    await this.catalogSyncs.request(attempt.tableId);
    const [job] = await this.db.$queryRaw<Pick<Job, 'cancelledBy'>[]>`
      WITH released AS (
        UPDATE jobs SET "heldTableId" = NULL, holder = NULL, progress = NULL, "eventDue" = true, ${next}
        WHERE ${stillRunning(attempt)} RETURNING id, attempts, "tableId", "cancelledBy"
      ), noted AS (
        UPDATE job_attempts SET "endedAt" = ${NOW}, outcome = ${kind}, reason = ${storable(reason)}, "sharedPlan" = NULL
        FROM released WHERE "jobId" = released.id AND number = released.attempts
      ), withdrawn AS (
        UPDATE job_batches SET ${WITHDRAWN} FROM released WHERE "jobId" = released.id AND units IS NOT NULL
      ), requested AS (
        UPDATE table_schedules SET "isObservationRequested" = true, ${DECIDE_NOW}
        FROM released WHERE table_schedules."tableId" = released."tableId"
      )
      SELECT "cancelledBy" FROM released`;
    if (!job) return;
    if (job.cancelledBy !== null) await this.endCancelled({ id: attempt.id });
    this.announceChange(attempt.tableId);
    this.announce('observation');
  }

  /** Ends the queued jobs that someone has cancelled, since no worker will claim them. */
  private async endCancelled(filter: Prisma.JobWhereInput): Promise<void> {
    const where = { ...filter, state: 'queued', cancelledBy: { not: null } } as const;
    for (const { id, tableId, attempts, cancelledBy } of await this.db.job.findMany({ where })) {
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
      this.announceChange(tableId);
    }
  }

  private announceChange(tableId: string): void {
    this.announce('job', tableId);
    this.announce('publishing');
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
    "notBefore" = ${isLast ? null : fromNow(RETRY_DELAY_MS * failures ** 2)}`;
}

function stillRunning({ id, attempts }: Attempt): Prisma.Sql {
  return Prisma.sql`id = ${id}::uuid AND attempts = ${attempts} AND state = 'running'`;
}
