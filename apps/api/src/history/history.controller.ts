import {
  fleetHistorySchema,
  historyQuerySchema,
  tableHistorySchema,
  type FleetHistory,
  type HistoryQuery,
  type TableHistory,
} from '@laketender/contracts/history';
import type { Caller } from '@laketender/contracts/tokens';
import { Controller, Get, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { History } from './history.ts';

@Controller('api/v1')
export class HistoryController {
  constructor(private readonly history: History) {}

  @Get('tables/:id/history')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, tableHistorySchema, "Get a table's totals over time")
  ofTable(
    @Id() id: string,
    @Query({ schema: historyQuerySchema }) query: HistoryQuery,
  ): Promise<TableHistory> {
    return this.history.ofTable(id, query.hours);
  }

  @Get('history')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, fleetHistorySchema, "Get the fleet's totals over time")
  ofFleet(
    @Query({ schema: historyQuerySchema }) query: HistoryQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<FleetHistory> {
    return this.history.ofFleet(query.hours, caller);
  }
}
