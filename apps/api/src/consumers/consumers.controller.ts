import {
  checkpointSchema,
  consumerNameSchema,
  consumerSchema,
  type Checkpoint,
  type Consumer,
} from '@laketender/contracts/consumers';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Param, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { ConsumersService } from './consumers.service.ts';

const ConsumerName = (): ParameterDecorator => Param('name', { schema: consumerNameSchema });

@Controller('api/v1/tables/:id/consumers')
@Concerns('table')
export class ConsumersController {
  constructor(private readonly consumers: ConsumersService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, pageOf(consumerSchema), "List a table's consumers")
  list(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Consumer>> {
    return this.consumers.list(id, query, caller);
  }

  @Get(':name')
  @Allow('viewer')
  @Answers(200, consumerSchema, "Get a consumer's checkpoint")
  get(@Id() id: string, @ConsumerName() name: string, @CurrentCaller() caller: Caller): Promise<Consumer> {
    return this.consumers.get(id, name, caller);
  }

  @Put(':name')
  @Allow('operator')
  @Answers(200, consumerSchema, "Set a consumer's checkpoint, which holds cleaning and archival back")
  save(
    @Id() id: string,
    @ConsumerName() name: string,
    @Body({ schema: checkpointSchema }) body: Checkpoint,
    @CurrentCaller() caller: Caller,
  ): Promise<Consumer> {
    return this.consumers.save(id, name, body, caller);
  }

  @Delete(':name')
  @Allow('operator')
  @Answers(204, undefined, 'Delete a consumer')
  remove(@Id() id: string, @ConsumerName() name: string, @CurrentCaller() caller: Caller): Promise<void> {
    return this.consumers.remove(id, name, caller);
  }
}
