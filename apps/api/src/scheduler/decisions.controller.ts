import {
  decisionSchema,
  findingSchema,
  pastDecisionSchema,
  upcomingQuerySchema,
  upcomingSchema,
  type Decision,
  type Finding,
  type PastDecision,
  type Upcoming,
  type UpcomingQuery,
} from '@laketender/contracts/decisions';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  effectSchema,
  policyPreviewSchema,
  profileChangeSchema,
  tableSettingsSchema,
  type Effect,
  type PolicyPreview,
  type ProfileChange,
  type TableSettings,
} from '@laketender/contracts/profiles';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Post, Query, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { Answers, Id, Name } from '../http/route.ts';
import { DecisionsService } from './decisions.service.ts';
import { PreviewsService } from './previews.service.ts';

@Controller('api/v1')
@UseInterceptors(MaskingInterceptor)
export class DecisionsController {
  constructor(
    private readonly decisions: DecisionsService,
    private readonly previews: PreviewsService,
  ) {}

  @Get('tables/:id/decisions')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, pageOf(decisionSchema), 'Say why each service is running, waiting or not needed')
  current(@Id() id: string): Promise<Page<Decision>> {
    return this.decisions.decisions(id);
  }

  @Get('tables/:id/decisions/history')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, pageOf(pastDecisionSchema), "List the changes of a table's decisions, newest first")
  history(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<PastDecision>> {
    return this.decisions.history(id, query);
  }

  @Get('tables/:id/findings')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, pageOf(findingSchema), 'List what needs attention on a table, the worst first')
  findings(@Id() id: string): Promise<Page<Finding>> {
    return this.decisions.findings(id);
  }

  @Get('tables/:id/settings')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, tableSettingsSchema, "Give a table's settings in force, and where each comes from")
  settings(@Id() id: string): Promise<TableSettings> {
    return this.decisions.settings(id);
  }

  @Get('upcoming')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(upcomingSchema), 'List the first work that is due and has no job yet, in its order')
  upcoming(
    @Query({ schema: upcomingQuerySchema }) query: UpcomingQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Upcoming>> {
    return this.decisions.upcoming(query, caller);
  }

  @Post('tables/:id/preview')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, effectSchema, 'Preview another profile, overrides or switches on a table')
  previewTable(
    @Id() id: string,
    @Body({ schema: policyPreviewSchema }) body: PolicyPreview,
  ): Promise<Effect> {
    return this.previews.ofTable(id, body);
  }

  @Post('profiles/:name/preview')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, effectSchema, 'Preview a change of a profile on the tables that have it')
  previewProfile(
    @Name() name: string,
    @Body({ schema: profileChangeSchema }) body: ProfileChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Effect> {
    return this.previews.ofProfile(name, body.settings, caller);
  }
}
