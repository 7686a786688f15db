import {
  jobQuerySchema,
  jobSchema,
  logLineSchema,
  logQuerySchema,
  newJobSchema,
  pageOf,
} from '@laketender/contracts';
import type { Caller, Job, JobQuery, LogLine, LogQuery, NewJob, Page } from '@laketender/contracts';
import { Body, Controller, Get, Headers, Post, Query } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { Allow, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { JobsService } from './jobs.service.ts';

@Controller('api/v1')
export class JobsController {
  constructor(private readonly jobs: JobsService) {}

  @Post('tables/:id/jobs')
  @Allow('operator')
  @Answers(
    202,
    jobSchema,
    'Ask for a service on a table. A restore, an expiry, deleting a savepoint and `force` need the role admin',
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
  @Answers(200, pageOf(jobSchema), 'List jobs, newest first')
  list(@Query({ schema: jobQuerySchema }) query: JobQuery): Promise<Page<Job>> {
    return this.jobs.list(query);
  }

  @Get('jobs/:id')
  @Allow('viewer')
  @Answers(200, jobSchema, 'Get a job and its receipt')
  get(@Id() id: string): Promise<Job> {
    return this.jobs.get(id);
  }

  @Get('jobs/:id/log')
  @Allow('viewer')
  @Answers(200, pageOf(logLineSchema), "List a job's log, oldest first")
  log(@Id() id: string, @Query({ schema: logQuerySchema }) query: LogQuery): Promise<Page<LogLine>> {
    return this.jobs.log(id, query);
  }

  @Post('jobs/:id/cancel')
  @Allow('operator')
  @Answers(202, jobSchema, 'Cancel a queued or running job. It needs the role that asking for it did')
  cancel(@Id() id: string, @CurrentCaller() caller: Caller): Promise<Job> {
    return this.jobs.cancel(id, caller);
  }
}
