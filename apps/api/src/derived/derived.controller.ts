import { refreshSchema, type DerivedKind, type Refresh } from '@laketender/contracts/derived';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Controller, Delete, Get, Post, Query, type Type } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, IdOrName } from '../http/route.ts';
import { DerivationsService } from './derivations.service.ts';

const REMOVALS = {
  projection: 'Delete a projection, with its table',
  pipeline: 'Delete a step. Its table stays',
};

/** The routes that are the same under /projections and /pipelines. */
export function derivedControllerOf(kind: DerivedKind): Type {
  const noun = kind === 'pipeline' ? 'step' : 'projection';
  @Controller(`api/v1/${kind}s/:id`)
  @Concerns(kind)
  class SharedController {
    constructor(private readonly derivations: DerivationsService) {}

    @Get('refreshes')
    @Allow('viewer')
    @Answers(200, pageOf(refreshSchema), `List a ${noun}'s refreshes, newest first`)
    refreshes(
      @IdOrName() id: string,
      @Query({ schema: pageQuerySchema }) query: PageQuery,
      @CurrentCaller() caller: Caller,
    ): Promise<Page<Refresh>> {
      return this.derivations.refreshes(kind, id, query, caller);
    }

    @Post('refresh')
    @Allow('operator')
    @Answers(202, undefined, `Refresh a ${noun} now, from its sources' latest commits`)
    refresh(@IdOrName() id: string): Promise<void> {
      return this.derivations.refresh(kind, id, false);
    }

    @Post('rebuild')
    @Allow('operator')
    @Answers(202, undefined, `Recompute a ${noun}'s whole result, and write the rows that differ`)
    rebuild(@IdOrName() id: string): Promise<void> {
      return this.derivations.refresh(kind, id, true);
    }

    @Delete()
    @Allow('operator')
    @Answers(204, undefined, REMOVALS[kind])
    remove(@IdOrName() id: string, @CurrentCaller() caller: Caller): Promise<void> {
      return this.derivations.remove(kind, id, caller);
    }
  }
  // The class name is the prefix of each operation's id in the OpenAPI document.
  return Object.defineProperty(SharedController, 'name', {
    value: `${kind === 'pipeline' ? 'Pipeline' : 'Projection'}UpkeepController`,
  });
}
