import { isDeepStrictEqual } from 'node:util';
import { idempotencyKeySchema, whyAdminOnly } from '@laketender/contracts';
import type { Caller, Job, JobQuery, LogLine, LogQuery, NewJob, Page } from '@laketender/contracts';
import { whyNoJobs } from '@laketender/policy';
import { Store, toJob } from '@laketender/store';
import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';
import { TablesService } from '../tables/tables.service.ts';

@Injectable()
export class JobsService {
  constructor(
    private readonly store: Store,
    private readonly tables: TablesService,
  ) {}

  async submit(tableId: string, request: NewJob, caller: Caller, idempotencyKey?: string): Promise<Job> {
    checkRole(caller, request);
    if (!idempotencyKeySchema.optional().safeParse(idempotencyKey).success) {
      throw new BadRequestException('Idempotency-Key: must be 1 to 255 characters, none a control character');
    }
    const table = await this.tables.get(tableId);

    // A repeat gets its job even if the table has since been paused.
    let job = await this.store.jobs.findByKey(table.id, idempotencyKey);
    if (!job) {
      const obstacle = whyNoJobs(table, request.service);
      if (obstacle !== undefined) throw new ConflictException(obstacle);
      const reason = `Asked for by ${caller.name}.`;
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
    return toJob(job);
  }

  async list({ table, state, service, dryRun, cursor, limit }: JobQuery): Promise<Page<Job>> {
    const rows = await this.store.db.job.findMany({
      // Version 7 UUIDs sort by their time of creation.
      where: {
        tableId: table,
        state: state || undefined,
        service,
        dryRun: dryRun && dryRun === 'true',
        id: { lt: keyAfter(cursor, z.uuid()) },
      },
      orderBy: { id: 'desc' },
      take: limit + 1,
      include: { table: true },
    });
    return toPage(rows.map(toJob), limit, (job) => job.id);
  }

  async get(id: string): Promise<Job> {
    const row = await this.store.db.job.findUnique({ where: { id }, include: { table: true } });
    if (!row) throw noSuchJob(id);
    return toJob(row);
  }

  async log(id: string, { after, cursor, limit }: LogQuery): Promise<Page<LogLine>> {
    if ((await this.store.db.job.count({ where: { id } })) === 0) throw noSuchJob(id);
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
}

function checkRole({ role }: Caller, request: NewJob): void {
  const why = whyAdminOnly(request);
  if (why === undefined || role === 'admin') return;
  throw new ForbiddenException(`${why}, so this needs the role admin, and the token's role is ${role}.`);
}

function noSuchJob(id: string): NotFoundException {
  return new NotFoundException(`No job has the id ${id}.`);
}
