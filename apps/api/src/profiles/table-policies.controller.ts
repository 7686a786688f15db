import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  revertSchema,
  settingsRevisionSchema,
  tablePolicySchema,
  type Revert,
  type TablePolicy,
  type Revision,
} from '@laketender/contracts/profiles';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { TablePolicies } from './table-policies.ts';

@Controller('api/v1/tables/:id')
@Concerns('table')
export class TablePoliciesController {
  constructor(private readonly policies: TablePolicies) {}

  @Get('versions')
  @Allow('viewer')
  @Answers(
    200,
    pageOf(settingsRevisionSchema),
    "List the versions of a table's profile, overrides and switches",
  )
  versions(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<Revision<TablePolicy>>> {
    return this.policies.revisions(id, query);
  }

  @Post('revert')
  @Allow('operator')
  @Answers(200, tablePolicySchema, 'Save an earlier one of those versions as the next')
  revert(
    @Id() id: string,
    @Body({ schema: revertSchema }) body: Revert,
    @CurrentCaller() caller: Caller,
  ): Promise<TablePolicy> {
    return this.policies.revert(id, body.version, caller);
  }
}
