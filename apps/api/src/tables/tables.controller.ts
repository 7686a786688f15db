import {
  fileSliceSchema,
  instantSchema,
  newTableSchema,
  pageOf,
  pageQuerySchema,
  savepointSchema,
  tableChangeSchema,
  tableQuerySchema,
  tableSchema,
  timelineQuerySchema,
} from '@laketender/contracts';
import type {
  Caller,
  FileSlice,
  Instant,
  NewTable,
  Page,
  PageQuery,
  Savepoint,
  Table,
  TableChange,
  TableQuery,
  TimelineQuery,
} from '@laketender/contracts';
import { Body, Controller, Delete, Get, Patch, Post, Query } from '@nestjs/common';
import { Allow, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { TablesService } from './tables.service.ts';

@Controller('api/v1/tables')
export class TablesController {
  constructor(private readonly tables: TablesService) {}

  @Post()
  @Allow('operator')
  @Answers(201, tableSchema, 'Register a table')
  register(
    @Body({ schema: newTableSchema }) body: NewTable,
    @CurrentCaller() caller: Caller,
  ): Promise<Table> {
    return this.tables.register(body, caller.name);
  }

  @Get()
  @Allow('viewer')
  @Answers(200, pageOf(tableSchema), 'List tables by name')
  list(@Query({ schema: tableQuerySchema }) query: TableQuery): Promise<Page<Table>> {
    return this.tables.list(query);
  }

  @Get(':id')
  @Allow('viewer')
  @Answers(200, tableSchema, 'Get a table')
  get(@Id() id: string): Promise<Table> {
    return this.tables.get(id);
  }

  @Patch(':id')
  @Allow('operator')
  @Answers(200, tableSchema, "Change a table's settings")
  change(
    @Id() id: string,
    @Body({ schema: tableChangeSchema }) body: TableChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Table> {
    return this.tables.change(id, body, caller.name);
  }

  @Delete(':id')
  @Allow('operator')
  @Answers(204, undefined, 'Forget a table and its jobs, and leave its files as they are')
  forget(@Id() id: string): Promise<void> {
    return this.tables.forget(id);
  }

  @Get(':id/timeline')
  @Allow('viewer')
  @Answers(200, pageOf(instantSchema), 'List the active timeline, from storage')
  timeline(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<Instant>> {
    return this.tables.timeline(id, query);
  }

  @Get(':id/archived-instants')
  @Allow('viewer')
  @Answers(200, pageOf(instantSchema), 'List the archived timeline, from storage')
  archivedInstants(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<Instant>> {
    return this.tables.archivedInstants(id, query);
  }

  @Get(':id/savepoints')
  @Allow('viewer')
  @Answers(200, pageOf(savepointSchema), 'List the savepoints, from storage')
  savepoints(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<Savepoint>> {
    return this.tables.savepoints(id, query);
  }

  @Get(':id/file-slices')
  @Allow('viewer')
  @Answers(200, pageOf(fileSliceSchema), 'List the latest file slices, from storage')
  fileSlices(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<FileSlice>> {
    return this.tables.fileSlices(id, query);
  }
}
