import {
  lineageNodeSchema,
  lineageQuerySchema,
  suggestionQuerySchema,
  suggestionSchema,
  type LineageNode,
  type LineageQuery,
  type Suggestion,
  type SuggestionQuery,
} from '@laketender/contracts/derived';
import { pageOf, type Page } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Controller, Get, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { LineageService } from './lineage.service.ts';
import { SuggestionsService } from './suggestions.service.ts';

@Controller('api/v1')
@Concerns('own teams')
export class InsightsController {
  constructor(
    private readonly lineage: LineageService,
    private readonly suggestions: SuggestionsService,
  ) {}

  @Get('lineage')
  @Allow('viewer')
  @Answers(200, pageOf(lineageNodeSchema), 'List every step and projection, and what leads to it')
  graph(
    @Query({ schema: lineageQuerySchema }) { table }: LineageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<LineageNode>> {
    return this.lineage.graph(table, caller);
  }

  @Get('projection-suggestions')
  @Allow('operator')
  @Answers(200, pageOf(suggestionSchema), 'Suggest projections for slow queries that recur')
  suggest(
    @Query({ schema: suggestionQuerySchema }) query: SuggestionQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Suggestion>> {
    return this.suggestions.list(query, caller);
  }
}
