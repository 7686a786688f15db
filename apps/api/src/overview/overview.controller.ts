import {
  overviewQuerySchema,
  overviewSchema,
  type Overview,
  type OverviewQuery,
} from '@laketender/contracts';
import { Controller, Get, Query } from '@nestjs/common';
import { Allow } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { OverviewService } from './overview.service.ts';

@Controller('api/v1/overview')
export class OverviewController {
  constructor(private readonly overview: OverviewService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, overviewSchema, 'Get the state of the whole fleet')
  get(@Query({ schema: overviewQuerySchema }) query: OverviewQuery): Promise<Overview> {
    return this.overview.get(query);
  }
}
