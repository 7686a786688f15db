import {
  catalogPlaceSchema,
  tableCatalogSchema,
  type CatalogPlace,
  type TableCatalog,
} from '@laketender/contracts/metastores';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Put } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { CatalogSyncsService } from './catalog-syncs.service.ts';

@Controller('api/v1/tables/:id/catalog')
@Concerns('table')
export class CatalogSyncsController {
  constructor(private readonly syncs: CatalogSyncsService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, tableCatalogSchema, "Get a table's place in a metastore, and how its sync stands")
  get(@Id() id: string, @CurrentCaller() caller: Caller): Promise<TableCatalog> {
    return this.syncs.get(id, caller);
  }

  @Put()
  @Allow('operator')
  @Answers(200, tableCatalogSchema, 'Register a table in a metastore, and keep its entries right')
  async declare(
    @Id() id: string,
    @Body({ schema: catalogPlaceSchema }) body: CatalogPlace,
    @CurrentCaller() caller: Caller,
  ): Promise<TableCatalog> {
    await this.syncs.check(body, caller);
    await this.syncs.declare(id, body);
    return this.syncs.get(id, caller);
  }

  @Post('sync')
  @Allow('operator')
  @Answers(202, tableCatalogSchema, "Sync a table's entries now")
  async sync(@Id() id: string, @CurrentCaller() caller: Caller): Promise<TableCatalog> {
    await this.syncs.syncNow(id);
    return this.syncs.get(id, caller);
  }

  @Delete()
  @Allow('operator')
  @Answers(204, undefined, 'Stop syncing a table, and leave its entries as they are')
  remove(@Id() id: string): Promise<void> {
    return this.syncs.remove(id);
  }
}
