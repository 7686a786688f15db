import {
  overviewQuerySchema,
  overviewSchema,
  type Overview,
  type OverviewQuery,
} from '@laketender/contracts/overview';
import type { Caller } from '@laketender/contracts/tokens';
import { Controller, Get, Query, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { Answers } from '../http/route.ts';
import { OverviewService } from './overview.service.ts';

@Controller('api/v1/overview')
@Concerns('own teams')
@UseInterceptors(MaskingInterceptor)
export class OverviewController {
  constructor(private readonly overview: OverviewService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, overviewSchema, "Get the state of the fleet, or of the caller's teams")
  get(
    @Query({ schema: overviewQuerySchema }) query: OverviewQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Overview> {
    return this.overview.get(query, caller);
  }
}
