import { idempotencyKeySchema, type Job, type JobQuery, type NewJob, type Page } from '@laketender/contracts';
import { whyNoJobs } from '@laketender/policy';
import { Store, toJob } from '@laketender/store';
import {
  BadRequestException,
  ConflictException,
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

  async submit(tableId: string, request: NewJob, requestedBy: string, idempotencyKey?: string): Promise<Job> {
    if (!idempotencyKeySchema.optional().safeParse(idempotencyKey).success) {
      throw new BadRequestException('Idempotency-Key: must be 1 to 255 characters, none a control character');
    }
    const table = await this.tables.get(tableId);

    // A repeat gets its job even if the table has since been paused.
    let job = await this.store.jobs.findByKey(table.id, idempotencyKey);
    if (!job) {
      const obstacle = whyNoJobs(table);
      if (obstacle !== undefined) throw new ConflictException(obstacle);
      const reason = `Asked for by ${requestedBy}.`;
      job = await this.store.jobs.submit(table, { ...request, requestedBy, reason, idempotencyKey });
    }
    if (job.service !== request.service || job.pendingOnly !== request.pendingOnly) {
      throw new UnprocessableEntityException(
        `This Idempotency-Key was used for another request, job ${job.id}.`,
      );
    }
    return toJob(job);
  }

  async list({ table, state, cursor, limit }: JobQuery): Promise<Page<Job>> {
    const rows = await this.store.db.job.findMany({
      // Version 7 UUIDs sort by their time of creation.
      where: { tableId: table, state: state || undefined, id: { lt: keyAfter(cursor, z.uuid()) } },
      orderBy: { id: 'desc' },
      take: limit + 1,
      include: { table: true },
    });
    return toPage(rows.map(toJob), limit, (job) => job.id);
  }

  async get(id: string): Promise<Job> {
    const row = await this.store.db.job.findUnique({ where: { id }, include: { table: true } });
    if (!row) throw new NotFoundException(`No job has the id ${id}.`);
    return toJob(row);
  }
}
