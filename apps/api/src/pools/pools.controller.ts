import { pageOf, type Page } from '@laketender/contracts/paging';
import {
  poolSchema,
  workerChangeSchema,
  workerSchema,
  type Pool,
  type Worker,
  type WorkerChange,
} from '@laketender/contracts/pools';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Patch } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { PoolsService } from './pools.service.ts';

@Controller('api/v1')
export class PoolsController {
  constructor(private readonly pools: PoolsService) {}

  @Get('pools')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(poolSchema), 'List the pools, with their queues and workers')
  list(@CurrentCaller() caller: Caller): Promise<Page<Pool>> {
    return this.pools.list(caller);
  }

  @Patch('workers/:id')
  @Allow('operator')
  @Answers(200, workerSchema, 'Drain a worker, or have it take jobs again')
  change(@Id() id: string, @Body({ schema: workerChangeSchema }) body: WorkerChange): Promise<Worker> {
    return this.pools.change(id, body);
  }
}
