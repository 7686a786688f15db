import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { NewJob } from '@laketender/contracts/job-requests';
import { whyAdminOnly } from '@laketender/contracts/job-roles';
import {
  idempotencyKeySchema,
  jobAttemptSchema,
  jobBatchSchema,
  type Job,
  type JobAttempt,
  type JobBatch,
  type JobQuery,
  type LogLine,
  type LogQuery,
} from '@laketender/contracts/jobs';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { whyNoJobs } from '@laketender/policy/holds';
import type { BatchSummary } from '@laketender/store/repositories/batch-repository';
import { Store } from '@laketender/store/store';
import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { z } from 'zod';
import type { Teams } from '../auth/teams.ts';
import { Renames } from '../contents/renames.ts';
import { keyAfter, pageRangeOf, toPage } from '../http/paging.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';
import { TablesService } from '../tables/tables.service.ts';

const POLL_MS = 200;

@Injectable()
export class JobsService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
    private readonly shutdown: Shutdown,
    private readonly renames: Renames,
  ) {}

  async submit(
    tableId: string,
    request: NewJob,
    caller: Caller,
    idempotencyKey?: string,
    reason = `Asked for by ${caller.name}.`,
  ): Promise<Job> {
    checkRole(caller, request);
    if (!idempotencyKeySchema.optional().safeParse(idempotencyKey).success) {
      throw new BadRequestException('Idempotency-Key: must be 1 to 255 characters, none a control character');
    }
    const table = await this.tables.get(tableId);
    // The job's plans and words can name partitions.
    if (caller.role !== 'admin') await this.renames.recordIfMasked(table.id);
    await this.checkMayNamePartitions(table.id, request, caller);

    // A repeated request gets its original job, even if the table has since been paused.
    let job = await this.store.jobs.findByKey(table.id, idempotencyKey);
    if (!job) {
      const obstacle = whyNoJobs(table, request.service);
      if (obstacle !== undefined) throw new ConflictException(obstacle);
      await this.checkSparesSnapshots(table.id, request);
      job = await this.store.jobs.submit(table, {
        request,
        requestedBy: caller.name,
        reason,
        idempotencyKey,
      });
    }
    if (!isDeepStrictEqual(job.request, request)) {
      throw new UnprocessableEntityException(
        `This Idempotency-Key was used for another request, job ${job.id}.`,
      );
    }
    return this.get(job.id);
  }

  async list({ cursor, limit, ...filter }: JobQuery, caller: Teams): Promise<Page<Job>> {
    const jobs = await this.store.jobHistory.list(
      filter,
      caller.teams,
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    return toPage(await this.explained(jobs), limit, (job) => job.id);
  }

  async get(id: string): Promise<Job> {
    const job = await this.store.jobHistory.find(id);
    if (!job) throw noSuchJob(id);
    return (await this.explained([job]))[0]!;
  }

  /** Returns the job as soon as it has ended, or in its current state after `seconds`. */
  async waitFor(id: string, seconds: number): Promise<Job> {
    const deadline = performance.now() + seconds * 1000;
    while (
      performance.now() < deadline &&
      !this.shutdown.signal.aborted &&
      (await this.store.jobHistory.isUnfinished(id))
    )
      await sleep(POLL_MS);
    return this.get(id);
  }

  async attempts(jobId: string): Promise<Page<JobAttempt>> {
    if (!(await this.store.jobHistory.exists(jobId))) throw noSuchJob(jobId);
    const rows = await this.store.jobHistory.attemptsOf(jobId);
    const items = rows.map((row) =>
      jobAttemptSchema.parse({
        ...row,
        startedAt: row.startedAt.toISOString(),
        endedAt: row.endedAt?.toISOString() ?? null,
      }),
    );
    return { items, next: null };
  }

  async batches(jobId: string, query: PageQuery): Promise<Page<JobBatch>> {
    if (!(await this.store.jobHistory.exists(jobId))) throw noSuchJob(jobId);
    const rows = await this.store.batches.list(jobId, pageRangeOf(query, z.uuid()));
    const { items, next } = toPage(rows, query.limit, ({ id }) => id);
    return { items: items.map(toJobBatch), next };
  }

  async retry(id: string, caller: Caller): Promise<Job> {
    const { table, request, state } = await this.get(id);
    if (!['failed', 'cancelled', 'skipped'].includes(state)) {
      throw new ConflictException(
        `Job ${id} ${state === 'succeeded' ? 'has' : 'is still'} ${state}. Only one that failed, was cancelled or was skipped is retried.`,
      );
    }
    // The idempotency key makes a second retry of this job return the same new job.
    return this.submit(
      table.id,
      request,
      caller,
      `laketender:retry:${id}`,
      `A retry of job ${id}, asked for by ${caller.name}.`,
    );
  }

  async log(id: string, { after, cursor, limit }: LogQuery): Promise<Page<LogLine>> {
    if (!(await this.store.jobHistory.exists(id))) throw noSuchJob(id);
    const last = Math.max(after, Number(keyAfter(cursor, z.string().regex(/^\d{1,9}$/)) ?? 0));
    return toPage(await this.store.logs.read(id, last, limit + 1), limit, ({ number }) => String(number));
  }

  async cancel(id: string, caller: Caller): Promise<Job> {
    checkRole(caller, (await this.get(id)).request);
    await this.store.jobs.cancel(id, caller.name);
    const job = await this.get(id);
    if (job.cancelledBy === null)
      throw new ConflictException(
        `Job ${id} has already ended: it ${job.state === 'skipped' ? 'was skipped' : job.state}.`,
      );
    return job;
  }

  /** Returns the pools that have a worker that takes jobs. */
  async servedPools(): Promise<Set<string>> {
    return new Set(
      (await this.store.workers.live()).filter(({ draining }) => !draining).map(({ pool }) => pool),
    );
  }

  /**
   * Only an admin may name partitions that masks hide, since the job's result would reveal whether they
   * exist.
   */
  private async checkMayNamePartitions(tableId: string, request: NewJob, { role }: Caller): Promise<void> {
    if (role === 'admin' || !('partitions' in request) || !request.partitions) return;
    if ((await this.store.masks.secrecyOf([tableId])).get(tableId) === 'names')
      throw new ForbiddenException("The table's masks hide its partitions, so only an admin may name them.");
  }

  private async checkSparesSnapshots(tableId: string, request: NewJob): Promise<void> {
    if (request.service !== 'savepoint-deletion') return;
    const snapshot = await this.store.snapshots.anyNeeding(tableId, request.instant);
    if (snapshot)
      throw new ConflictException(`The snapshot "${snapshot.name}" needs this savepoint. Delete that first.`);
  }

  /**
   * Adds a note to each queued job whose pool has no worker. No worker exists to record that, so it is worked
   * out when the job is read.
   */
  private async explained(jobs: Job[]): Promise<Job[]> {
    if (jobs.every(({ state }) => state !== 'queued')) return jobs;
    const served = await this.servedPools();
    return jobs.map((job) =>
      job.state === 'queued' && !served.has(job.pool)
        ? {
            ...job,
            reason: `The pool ${job.pool} has no worker that takes jobs. Start \`laketender worker --pool ${job.pool}\`, or move the table to another pool. ${job.reason}`,
          }
        : job,
    );
  }
}

function toJobBatch({ startedAt, finishedAt, isOpen, holder, ...batch }: BatchSummary): JobBatch {
  const closed = finishedAt ? 'done' : 'stopped';
  const open = holder ? 'running' : 'queued';
  return jobBatchSchema.parse({
    ...batch,
    state: isOpen ? open : closed,
    startedAt: startedAt?.toISOString() ?? null,
    finishedAt: finishedAt?.toISOString() ?? null,
  });
}

function checkRole({ role }: Caller, request: NewJob): void {
  const why = whyAdminOnly(request);
  if (why === undefined || role === 'admin') return;
  throw new ForbiddenException(`${why}, so this needs the role admin, and the token's role is ${role}.`);
}

function noSuchJob(id: string): NotFoundException {
  return new NotFoundException(`No job has the id ${id}.`);
}
