import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptOutcome, NewJob } from '@laketender/contracts';
import type { Job, Prisma, PrismaClient, Table } from './generated/client.ts';
import type { Queues } from './queues.ts';
import { isUniqueViolation } from './rows.ts';
import type { Log } from './store.ts';

const MAX_FAILURES = 3;
const RETRY_DELAY_MS = 2000;
const ANNOUNCE_PATIENCE_MS = 2000;

export type JobRow = Job & { table: Table };

/** One start of a job. It may change the job only until a later one takes over. */
export type Attempt = Pick<Job, 'id' | 'tableId' | 'attempts' | 'failures'>;

interface Submission extends NewJob {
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
    const data = { ...submission, tableId: table.id, pool: table.pool };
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
  async claim(id: string, leaseMs: number): Promise<JobRow | undefined> {
    const now = await this.now();
    const job = await this.db.job.findFirst({ where: { id, ...due(now) }, include: { table: true } });
    if (!job || (await this.db.job.count({ where: { heldTableId: job.tableId } })) > 0) return undefined;
    try {
      const [claimed] = await this.db.job.updateManyAndReturn({
        where: { id, state: 'queued', attempts: job.attempts },
        data: {
          state: 'running',
          attempts: job.attempts + 1,
          heldTableId: job.tableId,
          leaseExpiresAt: later(now, leaseMs),
          startedAt: job.startedAt ?? now,
        },
      });
      return claimed && { ...claimed, table: job.table };
    } catch (error) {
      if (isUniqueViolation(error)) return undefined;
      throw error;
    }
  }

  /** Extends an attempt's lease. False means that the job is no longer this attempt's. */
  async renew(attempt: Attempt, leaseMs: number, progress: string | undefined): Promise<boolean> {
    const { count } = await this.db.job.updateMany({
      where: stillRunning(attempt),
      data: { leaseExpiresAt: later(await this.now(), leaseMs), progress: progress && storable(progress) },
    });
    return count === 1;
  }

  /** Ends an attempt and frees its table. A fault that may pass puts the job back in the queue. */
  async settle(attempt: Attempt, outcome: AttemptOutcome): Promise<void> {
    const now = await this.now();
    const { count } = await this.db.job.updateMany({
      where: stillRunning(attempt),
      data: { heldTableId: null, leaseExpiresAt: null, progress: null, ...nextState(attempt, outcome, now) },
    });
    if (count === 0) return;
    await this.db.table.updateMany({
      where: { id: attempt.tableId },
      data: { nextObservationAt: new Date(0) },
    });
    await this.announceDue({ tableId: attempt.tableId });
  }

  /** Makes the queue agree with the database: takes jobs from dead workers, and announces all that are due. */
  async reconcile(pool: string): Promise<void> {
    await this.recover({ leaseExpiresAt: { lt: await this.now() } });
    await this.announceDue({ pool });
  }

  /** For a caller that knows that no worker is alive, and so need not wait for leases to run out. */
  async recoverAll(): Promise<void> {
    await this.recover({});
  }

  private async recover(filter: Prisma.JobWhereInput): Promise<void> {
    for (const attempt of await this.db.job.findMany({ where: { state: 'running', ...filter } })) {
      await this.settle(attempt, {
        kind: 'failed',
        reason: 'Its worker stopped answering.',
        retryable: true,
      });
    }
  }

  private async announceDue(filter: Prisma.JobWhereInput): Promise<void> {
    const jobs = await this.db.job.findMany({
      where: { ...filter, ...due(await this.now()), table: { jobs: { none: { state: 'running' } } } },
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

  /** Leases are set on one machine and judged on another, so both use the database's clock. */
  private async now(): Promise<Date> {
    const [{ ms }] = await this.db.$queryRaw<[{ ms: number }]>`
      SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms`;
    return new Date(ms);
  }
}

function nextState(attempt: Attempt, outcome: AttemptOutcome, now: Date): Prisma.JobUpdateManyMutationInput {
  const reason = storable(outcome.reason);
  switch (outcome.kind) {
    case 'succeeded':
      return { state: 'succeeded', reason, receipt: outcome.receipt, finishedAt: now };
    case 'skipped':
      return { state: 'skipped', reason, finishedAt: now };
    case 'interrupted':
      return { state: 'queued', reason };
    case 'failed': {
      const failures = attempt.failures + 1;
      if (!outcome.retryable || failures >= MAX_FAILURES) {
        return { state: 'failed', reason, failures, finishedAt: now };
      }
      return {
        state: 'queued',
        reason: `Attempt ${attempt.attempts} failed, and the job runs again. ${reason}`,
        failures,
        notBefore: later(now, RETRY_DELAY_MS * failures ** 2),
      };
    }
  }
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

/** An error may quote bytes of a damaged file, and PostgreSQL's text cannot hold NUL. */
export function storable(text: string): string {
  return text.replaceAll('\0', '\uFFFD');
}
