import { newJobSchema, type NewJob } from '@laketender/contracts/job-requests';
import {
  jobAttemptSchema,
  jobBatchSchema,
  jobQuerySchema,
  jobSchema,
  logLineSchema,
  logQuerySchema,
  waitQuerySchema,
  type Job,
  type JobAttempt,
  type JobBatch,
  type JobQuery,
  type LogLine,
  type LogQuery,
  type WaitQuery,
} from '@laketender/contracts/jobs';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Headers, Post, Query, UseInterceptors } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { adminsOnlyIfMasked, MaskingInterceptor } from '../auth/masking.ts';
import { Answers, Id } from '../http/route.ts';
import { JobsService } from './jobs.service.ts';

@Controller('api/v1')
@UseInterceptors(MaskingInterceptor)
export class JobsController {
  constructor(private readonly jobs: JobsService) {}

  @Post('tables/:id/jobs')
  @Allow('operator')
  @Concerns('table')
  @Answers(
    202,
    jobSchema,
    'Submit a job on a table. A restore, an expiry, deleting a savepoint and `force` need the role admin',
  )
  @ApiHeader({
    name: 'idempotency-key',
    required: false,
    description: 'A repeat of the request with the same key gives the same job.',
  })
  submit(
    @Id() tableId: string,
    @Body({ schema: newJobSchema }) body: NewJob,
    @CurrentCaller() caller: Caller,
    @Headers('idempotency-key') idempotencyKey?: string,
  ): Promise<Job> {
    return this.jobs.submit(tableId, body, caller, idempotencyKey);
  }

  @Get('jobs')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(jobSchema), 'List jobs, newest first')
  list(
    @Query({ schema: jobQuerySchema }) query: JobQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Job>> {
    return this.jobs.list(query, caller);
  }

  @Get('jobs/:id')
  @Allow('viewer')
  @Concerns('job')
  @Answers(200, jobSchema, 'Get a job and its receipt, or wait for its end')
  get(@Id() id: string, @Query({ schema: waitQuerySchema }) query: WaitQuery): Promise<Job> {
    return this.jobs.waitFor(id, query.wait);
  }

  @Get('jobs/:id/attempts')
  @Allow('viewer')
  @Concerns('job')
  @Answers(200, pageOf(jobAttemptSchema), "List a job's attempts")
  attempts(@Id() id: string): Promise<Page<JobAttempt>> {
    return this.jobs.attempts(id);
  }

  @Get('jobs/:id/batches')
  @Allow('viewer')
  @Concerns('job')
  @Answers(200, pageOf(jobBatchSchema), 'List the batches in which a job shares its work with other workers')
  batches(@Id() id: string, @Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<JobBatch>> {
    return this.jobs.batches(id, query);
  }

  @Post('jobs/:id/retry')
  @Allow('operator')
  @Concerns('job')
  @Answers(202, jobSchema, 'Retry a job that failed, was cancelled or was skipped, as a new job')
  retry(@Id() id: string, @CurrentCaller() caller: Caller): Promise<Job> {
    return this.jobs.retry(id, caller);
  }

  @Get('jobs/:id/log')
  @Allow('viewer')
  @UseInterceptors(adminsOnlyIfMasked("A job's log", 'values', 'names'))
  @Concerns('job')
  @Answers(200, pageOf(logLineSchema), "List a job's log, oldest first")
  log(@Id() id: string, @Query({ schema: logQuerySchema }) query: LogQuery): Promise<Page<LogLine>> {
    return this.jobs.log(id, query);
  }

  @Post('jobs/:id/cancel')
  @Allow('operator')
  @Concerns('job')
  @Answers(202, jobSchema, 'Cancel a queued or running job. It needs the role that submitting it did')
  cancel(@Id() id: string, @CurrentCaller() caller: Caller): Promise<Job> {
    return this.jobs.cancel(id, caller);
  }
}
