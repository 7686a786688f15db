import type { BatchOffer, BatchRun, FinishedBatch } from '@laketender/contracts/batch-work';
import { Prisma } from '../generated/client.ts';
import type { JobBatchRow } from '../rows/models.ts';
import { NOW } from '../sql/statements.ts';
import { IS_BATCH_OFFERED } from '../tasks/kinds.ts';
import { storable } from '../text/storable.ts';
import { WITHDRAWN, type Attempt } from './job-repository.ts';
import { Repository, type PageRange } from './repository.ts';

/** Who runs a batch: the lease of its own task, or of its job's, and the worker's name. */
export interface BatchRunner {
  holder: string;
  worker: string;
}

export interface StartedBatch extends BatchRun {
  id: string;
  jobId: string;
  attempt: number;
  tableId: string;
  path: string;
  plan: string;
  units: string;
}

export type BatchSummary = Omit<JobBatchRow, 'units' | 'failure'> & { isOpen: boolean };

/**
 * The batches in which jobs share their rewrites. A batch is open while it has `units`, and runs while it has a
 * `holder`. So one whose worker dies is free again as soon as that worker's lease ends.
 */
export class BatchRepository extends Repository {
  /** Does nothing if the attempt has ended, or has offered this plan already. */
  async offer(attempt: Attempt, { instant, plan, batches }: BatchOffer): Promise<void> {
    const rows = batches.map((batch, position) => ({ ...batch, number: position + 1 }));
    await this.db.$executeRaw`
      WITH job AS (
        SELECT id, attempts FROM jobs
        WHERE id = ${attempt.id}::uuid AND attempts = ${attempt.attempts} AND state = 'running' FOR SHARE
      ), shared AS (
        UPDATE job_attempts SET "sharedPlan" = ${plan} FROM job WHERE "jobId" = job.id AND number = job.attempts
      )
      INSERT INTO job_batches (id, "jobId", attempt, instant, number, "fileGroups", bytes, units, "createdAt")
      SELECT gen_random_uuid(), job.id, job.attempts, ${instant}, number, "fileGroups", bytes, units, ${NOW}
      FROM job, jsonb_to_recordset(${JSON.stringify(rows)}::jsonb)
        AS batch (number int, "fileGroups" int, bytes float8, units text)
      ON CONFLICT DO NOTHING`;
    this.announce('job-batch', attempt.tableId);
  }

  /**
   * Gives the job's own process a free batch: first one that no other worker may take. If that process already has a
   * batch, as when it repeats its request, it gets the same one.
   */
  async takeOwn(
    attempt: Attempt,
    { holder, worker }: BatchRunner,
  ): Promise<(BatchRun & { failure: string | null }) | undefined> {
    const [batch] = await this.db.$queryRaw<(BatchRun & { failure: string | null })[]>`
      UPDATE job_batches SET holder = ${holder}::uuid, worker = ${worker}, "startedAt" = ${NOW},
        runs = runs + (holder IS NULL)::int
      WHERE id = (
        SELECT id FROM job_batches
        WHERE ${ofAttempt(attempt)} AND units IS NOT NULL AND (holder IS NULL OR holder = ${holder}::uuid)
        ORDER BY holder IS NULL, ${IS_BATCH_OFFERED}, number LIMIT 1 FOR UPDATE SKIP LOCKED)
      RETURNING number, runs AS run, failure`;
    return batch;
  }

  /** Starts a batch under its task's lease, unless another run has it. */
  async start(id: string, { holder, worker }: BatchRunner): Promise<StartedBatch | undefined> {
    const [batch] = await this.db.$queryRaw<StartedBatch[]>`
      WITH started AS (
        UPDATE job_batches SET holder = ${holder}::uuid, worker = ${worker}, "startedAt" = ${NOW}, runs = runs + 1
        WHERE id = ${id}::uuid AND ${IS_BATCH_OFFERED} RETURNING *
      )
      SELECT started.id, started."jobId", attempt, started.number, runs AS run, units, "sharedPlan" AS plan, "tableId", path
      FROM started JOIN job_attempts ON job_attempts."jobId" = started."jobId" AND job_attempts.number = attempt
        JOIN jobs ON jobs.id = started."jobId" JOIN tables ON tables.id = "tableId"`;
    return batch;
  }

  attemptOf(id: string): Promise<Pick<JobBatchRow, 'jobId' | 'attempt'> | null> {
    return this.db.jobBatch.findUnique({ where: { id }, select: { jobId: true, attempt: true } });
  }

  /** Whether this run still has its batch, and the batch's job still waits for it. */
  async isWanted(holder: string): Promise<boolean> {
    const job = { holder: { not: null }, cancelledBy: null };
    return (await this.db.jobBatch.count({ where: { holder, job } })) > 0;
  }

  /** Records that a run has left its result. A run that has lost its batch changes nothing. */
  async finish(holder: string, { number, run }: BatchRun): Promise<void> {
    await this.db.$executeRaw`
      UPDATE job_batches SET units = NULL, holder = NULL, failure = NULL, "finishedAt" = ${NOW}
      WHERE holder = ${holder}::uuid AND number = ${number} AND runs = ${run}`;
  }

  /** Leaves the batch to its job's own process. */
  async fail(holder: string, failure: string): Promise<void> {
    await this.db.jobBatch.updateMany({
      where: { holder },
      data: { holder: null, failure: storable(failure) },
    });
  }

  finishedAmong(attempt: Attempt, instant: string, numbers: number[]): Promise<FinishedBatch[]> {
    return this.db.$queryRaw`
      SELECT number, runs AS run, worker FROM job_batches
      WHERE ${ofAttempt(attempt)} AND instant = ${instant} AND "finishedAt" IS NOT NULL AND number = ANY (${numbers}::int[])
      ORDER BY "finishedAt"`;
  }

  /** Closes the attempt's open batches. Their runs stop at their next heartbeat. */
  async withdraw(attempt: Attempt): Promise<void> {
    await this.db.$executeRaw`
      UPDATE job_batches SET ${WITHDRAWN} WHERE ${ofAttempt(attempt)} AND units IS NOT NULL`;
  }

  /** Lists a job's batches, by attempt, plan and number. `after` is a batch's id. */
  list(jobId: string, { after, take }: PageRange): Promise<BatchSummary[]> {
    const order = Prisma.sql`attempt, instant, number`;
    const rest = Prisma.sql`AND (${order}) > (SELECT ${order} FROM job_batches WHERE id = ${after}::uuid)`;
    return this.db.$queryRaw`
      SELECT id, "jobId", ${order}, "fileGroups", bytes, runs, worker, holder, "createdAt", "startedAt", "finishedAt",
        units IS NOT NULL AS "isOpen"
      FROM job_batches WHERE "jobId" = ${jobId}::uuid ${after === undefined ? Prisma.empty : rest}
      ORDER BY ${order} LIMIT ${take}`;
  }
}

function ofAttempt({ id, attempts }: Attempt): Prisma.Sql {
  return Prisma.sql`"jobId" = ${id}::uuid AND attempt = ${attempts}`;
}
