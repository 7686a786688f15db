import {
  newPipelineSchema,
  pipelineChangeSchema,
  pipelineSchema,
  type NewPipeline,
  type Pipeline,
  type PipelineChange,
} from '@laketender/contracts/derived';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Patch, Post, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, IdOrName } from '../http/route.ts';
import { columnsIn } from '../tables/new-tables.ts';
import { DerivationsService, type DescribedDerivation } from './derivations.service.ts';

@Controller('api/v1/pipelines')
export class PipelinesController {
  constructor(private readonly derivations: DerivationsService) {}

  @Post()
  @Allow('operator')
  @Concerns('own teams')
  @Answers(201, pipelineSchema, "Keep a keyed table equal to a query's result")
  async create(
    @Body({ schema: newPipelineSchema }) { name, sql, target, ...settings }: NewPipeline,
    @CurrentCaller() caller: Caller,
  ): Promise<Pipeline> {
    const keys = { key: columnsIn(target.key)!, partitionBy: columnsIn(target.partitionBy) ?? [] };
    return toPipeline(
      await this.derivations.create({ kind: 'pipeline', name, sql, ...keys }, target, settings, caller),
    );
  }

  @Get()
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(pipelineSchema), 'List the steps')
  async list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Pipeline>> {
    const { items, next } = await this.derivations.list('pipeline', query, caller);
    return { items: items.map(toPipeline), next };
  }

  @Get(':id')
  @Allow('viewer')
  @Concerns('pipeline')
  @Answers(200, pipelineSchema, 'Get a step, with its state and lag')
  async get(@IdOrName() id: string, @CurrentCaller() caller: Caller): Promise<Pipeline> {
    return toPipeline(await this.derivations.get('pipeline', id, caller));
  }

  @Patch(':id')
  @Allow('operator')
  @Concerns('pipeline')
  @Answers(200, pipelineSchema, 'Pause, resume, gate or edit a step. New SQL rebuilds its table')
  async change(
    @IdOrName() id: string,
    @Body({ schema: pipelineChangeSchema }) body: PipelineChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Pipeline> {
    return toPipeline(await this.derivations.change('pipeline', id, body, caller));
  }
}

function toPipeline([{ key, gated, liftsMasks }, derived]: DescribedDerivation): Pipeline {
  return { ...derived, key, gated, liftsMasks };
}
