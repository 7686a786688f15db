import {
  discoveryPreviewSchema,
  discoverySchema,
  discoverySettingsSchema,
  type Discovery,
  type DiscoveryPreview,
  type DiscoverySettings,
} from '@laketender/contracts/discoveries';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Put, Query } from '@nestjs/common';
import { Allow, CurrentCaller } from '../auth/access.ts';
import { Answers, Name } from '../http/route.ts';
import { DiscoveriesService } from './discoveries.service.ts';

@Controller('api/v1/discoveries')
export class DiscoveriesController {
  constructor(private readonly discoveries: DiscoveriesService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, pageOf(discoverySchema), 'List the roots and metastores in which tables are discovered')
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Discovery>> {
    return this.discoveries.list(query);
  }

  @Post('preview')
  @Allow('operator')
  @Answers(200, discoveryPreviewSchema, 'List what a discovery would register')
  preview(@Body({ schema: discoverySettingsSchema }) body: DiscoverySettings): Promise<DiscoveryPreview> {
    return this.discoveries.preview(body);
  }

  @Get(':name')
  @Allow('viewer')
  @Answers(200, discoverySchema, 'Get a discovery and its last scan')
  get(@Name() name: string): Promise<Discovery> {
    return this.discoveries.get(name);
  }

  @Put(':name')
  @Allow('operator')
  @Answers(200, discoverySchema, 'Register every table under a root or in a metastore, now and again')
  save(
    @Name() name: string,
    @Body({ schema: discoverySettingsSchema }) body: DiscoverySettings,
    @CurrentCaller() caller: Caller,
  ): Promise<Discovery> {
    return this.discoveries.save(name, body, caller);
  }

  @Post(':name/scan')
  @Allow('operator')
  @Answers(202, discoverySchema, 'Scan now')
  scan(@Name() name: string): Promise<Discovery> {
    return this.discoveries.scanNow(name);
  }

  @Delete(':name')
  @Allow('operator')
  @Answers(204, undefined, 'Stop discovering, and keep the tables')
  remove(@Name() name: string): Promise<void> {
    return this.discoveries.remove(name);
  }
}
