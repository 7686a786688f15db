import {
  checkRunSchema,
  checkSchema,
  checkSettingsSchema,
  gateSchema,
  type Check,
  type CheckRun,
  type CheckSettings,
  type Gate,
} from '@laketender/contracts/checks';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { CurrentRequestContext, type RequestContext } from '../auth/request-context.ts';
import { Answers, Id, Name } from '../http/route.ts';
import { ChecksService } from './checks.service.ts';

@Controller('api/v1/tables/:id')
@Concerns('table')
export class ChecksController {
  constructor(private readonly checks: ChecksService) {}

  @Get('checks')
  @Allow('viewer')
  @Answers(200, pageOf(checkSchema), "List a table's quality checks, each with its last run")
  list(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Check>> {
    return this.checks.list(id, query, caller);
  }

  @Put('checks/:name')
  @Allow('operator')
  @Answers(200, checkSchema, 'Make or replace a quality check')
  save(
    @Id() id: string,
    @Name() name: string,
    @Body({ schema: checkSettingsSchema }) body: CheckSettings,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<Check> {
    return this.checks.save(id, name, body, context);
  }

  @Delete('checks/:name')
  @Allow('operator')
  @Answers(204, undefined, 'Delete a quality check and its history')
  remove(@Id() id: string, @Name() name: string): Promise<void> {
    return this.checks.remove(id, name);
  }

  @Get('checks/:name/runs')
  @Allow('viewer')
  @Answers(200, pageOf(checkRunSchema), "List a check's runs, newest first")
  history(
    @Id() id: string,
    @Name() name: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<CheckRun>> {
    return this.checks.history(id, name, query, caller);
  }

  @Post('checks/:name/runs')
  @Allow('operator')
  @Answers(201, checkRunSchema, 'Run a check now')
  run(@Id() id: string, @Name() name: string, @CurrentCaller() caller: Caller): Promise<CheckRun> {
    return this.checks.run(id, name, caller);
  }

  @Post('gate')
  @Allow('viewer')
  @Answers(200, gateSchema, 'Run the checks that gate. Unless all pass, the status is 409')
  gate(@Id() id: string, @CurrentCaller() caller: Caller): Promise<Gate> {
    return this.checks.gate(id, caller);
  }
}
