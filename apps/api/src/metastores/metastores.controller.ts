import {
  metastoreSchema,
  metastoreSettingsSchema,
  type MetastoreSettings,
  type MetastoreView,
} from '@laketender/contracts/metastores';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Name } from '../http/route.ts';
import { MetastoresService } from './metastores.service.ts';

@Controller('api/v1/metastores')
export class MetastoresController {
  constructor(private readonly metastores: MetastoresService) {}

  @Get()
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(metastoreSchema), 'List the Hive metastores and Glue catalogs')
  list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<MetastoreView>> {
    return this.metastores.list(query, caller);
  }

  @Get(':name')
  @Allow('viewer')
  @Answers(200, metastoreSchema, 'Get a metastore, without its secrets')
  get(@Name() name: string, @CurrentCaller() caller: Caller): Promise<MetastoreView> {
    return this.metastores.get(name, caller);
  }

  @Put(':name')
  @Allow('admin')
  @Answers(200, metastoreSchema, 'Add or change a Hive metastore or a Glue catalog')
  save(
    @Name() name: string,
    @Body({ schema: metastoreSettingsSchema }) body: MetastoreSettings,
    @CurrentCaller() caller: Caller,
  ): Promise<MetastoreView> {
    return this.metastores.save(name, body, caller);
  }

  @Delete(':name')
  @Allow('admin')
  @Answers(204, undefined, 'Stop syncing to a metastore, and leave its entries as they are')
  remove(@Name() name: string): Promise<void> {
    return this.metastores.remove(name);
  }
}
