import { pageOf, type Page } from '@laketender/contracts/paging';
import {
  bulkChangeSchema,
  bulkOutcomeSchema,
  newTableSchema,
  tableChangeSchema,
  tableQuerySchema,
  tableSchema,
  type BulkChange,
  type BulkOutcome,
  type NewTable,
  type Table,
  type TableChange,
  type TableQuery,
} from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Patch, Post, Query, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { Answers, Id } from '../http/route.ts';
import { BulkChanges } from './bulk-changes.ts';
import { TablesService } from './tables.service.ts';

@Controller('api/v1/tables')
@UseInterceptors(MaskingInterceptor)
export class TablesController {
  constructor(
    private readonly tables: TablesService,
    private readonly bulk: BulkChanges,
  ) {}

  @Post()
  @Allow('operator')
  @Concerns('own teams')
  @Answers(201, tableSchema, 'Register a table')
  register(
    @Body({ schema: newTableSchema }) body: NewTable,
    @CurrentCaller() caller: Caller,
  ): Promise<Table> {
    return this.tables.register(body, caller);
  }

  @Get()
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(tableSchema), 'List tables')
  list(
    @Query({ schema: tableQuerySchema }) query: TableQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Table>> {
    return this.tables.list(query, caller);
  }

  @Patch()
  @Allow('operator')
  @Concerns('own teams')
  @Answers(200, bulkOutcomeSchema, 'Change many tables at once')
  changeMany(
    @Body({ schema: bulkChangeSchema }) body: BulkChange,
    @CurrentCaller() caller: Caller,
  ): Promise<BulkOutcome> {
    return this.bulk.apply(body, caller);
  }

  @Get(':id')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, tableSchema, 'Get a table')
  get(@Id() id: string): Promise<Table> {
    return this.tables.get(id);
  }

  @Patch(':id')
  @Allow('operator')
  @Concerns('table')
  @Answers(200, tableSchema, "Change a table's settings")
  change(
    @Id() id: string,
    @Body({ schema: tableChangeSchema }) body: TableChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Table> {
    return this.tables.change(id, body, caller);
  }

  // The method's name is part of the operation's id in the OpenAPI document.
  @Delete(':id')
  @Allow('operator')
  @Concerns('table')
  @Answers(204, undefined, 'Unregister a table, delete its jobs, and leave its files as they are')
  forget(@Id() id: string, @CurrentCaller() caller: Caller): Promise<void> {
    return this.tables.unregister(id, caller);
  }
}
