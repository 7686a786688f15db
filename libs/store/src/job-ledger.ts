import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptOutcome, Baseline, NewJob } from '@laketender/contracts';
import { AT_ONCE, databaseNow } from './clock.ts';
import type { Job, Prisma, PrismaClient, Table } from './generated/client.ts';
import type { Queues } from './queues.ts';
import { isUniqueViolation } from './rows.ts';
import type { Log } from './log.ts';
import { storable, storableJson } from './storable.ts';

export const MAX_FAILURES = 3;
const RETRY_DELAY_MS = 2000;
const ANNOUNCE_PATIENCE_MS = 2000;

export const ABANDONED = 'Its worker stopped answering.';

export type JobRow = Job & { table: Table };

/** One start of a job. It may change the job only until a later one takes over. */
export type Attempt = Pick<Job, 'id' | 'tableId' | 'attempts' | 'failures'>;

interface Submission {
  request: NewJob;
  requestedBy: string;
  reason: string;
  idempotencyKey?: string;
}

/** Every change to a job's state. Each is one conditional statement, so any number of processes may race. */
export class JobLedger {
  constructor(
    private readonly db: PrismaClient,
    private readonly queues: Queues,
    private readonly log: Log,
  ) {}

  /** Records a job and wakes a worker. A key that the table has seen before gives the job that it gave then. */
  async submit(table: Pick<Table, 'id' | 'pool'>, submission: Submission): Promise<JobRow> {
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
      include: { table: true },
    });
    if (created) await this.announce(created.pool, [created]);
    const job = created ?? (await this.findByKey(table.id, submission.idempotencyKey));
    if (!job) throw new Error(`Table ${table.id} was forgotten while a job was submitted for it.`);
    return job;
  }

  async findByKey(tableId: string, idempotencyKey: string | undefined): Promise<JobRow | null> {
    if (idempotencyKey === undefined) return null;
    return this.db.job.findFirst({ where: { tableId, idempotencyKey }, include: { table: true } });
  }

  /** Starts an attempt, unless the job is not due or another job is running on its table. */
  async claim(id: string, pool: string, leaseMs: number): Promise<JobRow | undefined> {
    const now = await databaseNow(this.db);
    const job = await this.db.job.findFirst({ where: { id, pool, ...due(now) }, include: { table: true } });
    if (!job) return undefined;
    const heldTableId = job.dryRun ? null : job.tableId;
    if (heldTableId && (await this.db.job.count({ where: { heldTableId } })) > 0) return undefined;
    try {
      const [claimed] = await this.db.job.updateManyAndReturn({
        where: { id, state: 'queued', attempts: job.attempts, cancelledBy: null },
        data: {
          state: 'running',
          eventDue: true,
          attempts: job.attempts + 1,
          heldTableId,
          leaseExpiresAt: later(now, leaseMs),
          startedAt: job.startedAt ?? now,
        },
      });
      if (!claimed) return undefined;
      await this.db.jobAttempt.create({
        data: { jobId: id, number: claimed.attempts, host: hostname(), startedAt: now },
      });
      return { ...claimed, table: job.table };
    } catch (error) {
      if (isUniqueViolation(error)) return undefined;
      throw error;
    }
  }

  /** Extends an attempt's lease. Undefined means that the job is no longer this attempt's. */
  async renew(
    attempt: Attempt,
    leaseMs: number,
    progress: string | undefined,
  ): Promise<Pick<Job, 'cancelledBy'> | undefined> {
    const [job] = await this.db.job.updateManyAndReturn({
      where: stillRunning(attempt),
      data: {
        leaseExpiresAt: later(await databaseNow(this.db), leaseMs),
        progress: progress && storable(progress),
      },
      select: { cancelledBy: true },
    });
    return job;
  }

  async keepBaseline(attempt: Attempt, baseline: Baseline): Promise<void> {
    await this.db.job.updateMany({ where: stillRunning(attempt), data: { baseline } });
  }

  /** Ends a queued job, or asks the worker of a running one to stop it. A job that has ended stays as it is. */
  async cancel(id: string, cancelledBy: string): Promise<void> {
    await this.db.job.updateMany({
      where: { id, state: { in: ['queued', 'running'] }, cancelledBy: null },
      data: { cancelledBy },
    });
    await this.endCancelled({ id });
  }

  /** Ends an attempt and frees its table. A fault that may pass puts the job back in the queue. */
  async settle(attempt: Attempt, outcome: AttemptOutcome): Promise<void> {
    await this.release(attempt, outcome, nextState(attempt, outcome, await databaseNow(this.db)));
  }

  /** Makes the queue agree with the database: takes jobs from dead workers, and announces all that are due. */
  async reconcile(pool: string): Promise<void> {
    await this.recover({ leaseExpiresAt: { lt: await databaseNow(this.db) } });
    await this.endCancelled({ pool });
    await this.announceDue({ pool });
  }

  /** A queued job goes with its table to another pool. */
  async followTables(tableIds: string[]): Promise<void> {
    await this.db.$executeRaw`
      UPDATE jobs SET pool = tables.pool FROM tables
      WHERE tables.id = ANY (${tableIds}::uuid[]) AND "tableId" = tables.id AND state = 'queued' AND jobs.pool <> tables.pool`;
  }

  /** For a caller that knows that no worker is alive, and so need not wait for leases to run out. */
  async recoverAll(): Promise<void> {
    await this.recover({});
    await this.db.worker.deleteMany();
  }

  /** Even after its last fault the job is queued, since only a worker can see whether it had committed. */
  private async recover(filter: Prisma.JobWhereInput): Promise<void> {
    for (const attempt of await this.db.job.findMany({ where: { state: 'running', ...filter } })) {
      await this.release(
        attempt,
        { kind: 'failed', reason: ABANDONED },
        retryOf(attempt, ABANDONED, await databaseNow(this.db)),
      );
    }
  }

  private async release(
    attempt: Attempt,
    { kind, reason }: Pick<AttemptOutcome, 'kind' | 'reason'>,
    next: Prisma.JobUpdateManyMutationInput,
  ): Promise<void> {
    const { count } = await this.db.job.updateMany({
      where: stillRunning(attempt),
      data: { heldTableId: null, leaseExpiresAt: null, progress: null, eventDue: true, ...next },
    });
    if (count === 0) return;
    await this.db.jobAttempt.updateMany({
      where: { jobId: attempt.id, number: attempt.attempts },
      data: { endedAt: await databaseNow(this.db), outcome: kind, reason: storable(reason) },
    });
    await this.endCancelled({ id: attempt.id });
    await this.db.table.updateMany({
      where: { id: attempt.tableId },
      data: { nextObservationAt: AT_ONCE, nextDecisionAt: AT_ONCE },
    });
    await this.announceDue({ tableId: attempt.tableId });
  }

  /** No worker claims a queued job that someone has cancelled. */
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

  private async announceDue(filter: Prisma.JobWhereInput): Promise<void> {
    const tableIsFree = { jobs: { none: { state: 'running', dryRun: false } } } as const;
    const jobs = await this.db.job.findMany({
      where: {
        AND: [filter, due(await databaseNow(this.db)), { OR: [{ dryRun: true }, { table: tableIsFree }] }],
      },
      select: { id: true, attempts: true, pool: true },
      orderBy: { id: 'asc' },
      take: 1000,
    });
    for (const pool of new Set(jobs.map((job) => job.pool))) {
      const ofPool = jobs.filter((job) => job.pool === pool);
      await this.announce(pool, ofPool);
    }
  }

  /** A queue that is slow or down must not fail the caller: the job is recorded, and `reconcile` repeats this. */
  private async announce(pool: string, jobs: Pick<Job, 'id' | 'attempts'>[]): Promise<void> {
    if (!this.queues.connected) return;
    const announced = this.queues
      .announce(pool, jobs)
      .catch((error: Error) => this.log(`Could not reach the queue of pool ${pool}: ${error.message}`));
    await Promise.race([announced, sleep(ANNOUNCE_PATIENCE_MS, undefined, { ref: false })]);
  }
}

/** Whether the job goes back in the queue after this outcome. */
export function runsAgain({ failures }: Attempt, outcome: AttemptOutcome): boolean {
  if (outcome.kind !== 'failed') return outcome.kind === 'interrupted';
  return outcome.retryable && failures + 1 < MAX_FAILURES;
}

function nextState(attempt: Attempt, outcome: AttemptOutcome, now: Date): Prisma.JobUpdateManyMutationInput {
  const reason = storable(outcome.reason);
  if (outcome.kind === 'interrupted') return { state: 'queued', reason };
  if (runsAgain(attempt, outcome)) return retryOf(attempt, reason, now);
  const failures = attempt.failures + (outcome.kind === 'failed' ? 1 : 0);
  return {
    state: outcome.kind,
    reason,
    failures,
    result: storableJson(outcome.result ?? {}),
    finishedAt: now,
  };
}

function retryOf(attempt: Attempt, reason: string, now: Date): Prisma.JobUpdateManyMutationInput {
  const failures = attempt.failures + 1;
  const isLast = failures >= MAX_FAILURES;
  return {
    state: 'queued',
    reason: `Attempt ${attempt.attempts} failed${isLast ? '' : ', and the job runs again'}. ${reason}`,
    failures,
    notBefore: isLast ? null : later(now, RETRY_DELAY_MS * failures ** 2),
  };
}

function due(now: Date): Prisma.JobWhereInput {
  return { state: 'queued', OR: [{ notBefore: null }, { notBefore: { lte: now } }] };
}

function stillRunning({ id, attempts }: Attempt): Prisma.JobWhereInput {
  return { id, attempts, state: 'running' };
}

function later(time: Date, ms: number): Date {
  return new Date(time.getTime() + ms);
}
