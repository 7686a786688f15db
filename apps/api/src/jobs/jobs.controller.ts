import { jobQuerySchema, jobSchema, newJobSchema, pageOf } from '@laketender/contracts';
import type { Caller, Job, JobQuery, NewJob, Page } from '@laketender/contracts';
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
  @Answers(202, jobSchema, 'Ask for a service on a table')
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
    return this.jobs.submit(tableId, body, caller.name, idempotencyKey);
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
}
