import {
  newProjectionSchema,
  projectionChangeSchema,
  projectionSchema,
  type NewProjection,
  type Projection,
  type ProjectionChange,
} from '@laketender/contracts/derived';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Patch, Post, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, IdOrName } from '../http/route.ts';
import { DerivationsService, type DescribedDerivation } from './derivations.service.ts';

const NO_OTHER_WRITER = { provider: 'none' } as const;

@Controller('api/v1/projections')
export class ProjectionsController {
  constructor(private readonly derivations: DerivationsService) {}

  @Post()
  @Allow('operator')
  @Concerns('own teams')
  @Answers(201, projectionSchema, 'Materialize a report, and answer queries from it')
  async create(
    @Body({ schema: newProjectionSchema }) body: NewProjection,
    @CurrentCaller() caller: Caller,
  ): Promise<Projection> {
    const { name, sql, maxStalenessSeconds, paused, ...placement } = body;
    const sketch = { kind: 'projection' as const, name, sql, key: [], partitionBy: [] };
    return toProjection(
      await this.derivations.create(
        sketch,
        { lock: NO_OTHER_WRITER, ...placement, type: 'cow' },
        { maxStalenessSeconds, paused },
        caller,
      ),
    );
  }

  @Get()
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(projectionSchema), 'List the projections')
  async list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Projection>> {
    const { items, next } = await this.derivations.list('projection', query, caller);
    return { items: items.map(toProjection), next };
  }

  @Get(':id')
  @Allow('viewer')
  @Concerns('projection')
  @Answers(200, projectionSchema, 'Get a projection, with its state and lag')
  async get(@IdOrName() id: string, @CurrentCaller() caller: Caller): Promise<Projection> {
    return toProjection(await this.derivations.get('projection', id, caller));
  }

  @Patch(':id')
  @Allow('operator')
  @Concerns('projection')
  @Answers(200, projectionSchema, 'Pause or resume a projection, or change how stale it may be')
  async change(
    @IdOrName() id: string,
    @Body({ schema: projectionChangeSchema }) body: ProjectionChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Projection> {
    return toProjection(await this.derivations.change('projection', id, body, caller));
  }
}

function toProjection([
  { maxStalenessSeconds, hits, misses, savedMs },
  derived,
]: DescribedDerivation): Projection {
  const hitRate = hits + misses > 0 ? hits / (hits + misses) : null;
  return { ...derived, maxStalenessSeconds, hits, misses, hitRate, savedMs: Math.round(savedMs) };
}
