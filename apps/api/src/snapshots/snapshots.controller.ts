import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  exportSchema,
  exportRequestSchema,
  newSnapshotSchema,
  scheduleNameSchema,
  scheduleSettingsSchema,
  snapshotQuerySchema,
  snapshotScheduleSchema,
  snapshotSchema,
  snapshotStorageSchema,
  type Export,
  type NewExport,
  type NewSnapshot,
  type ScheduleSettings,
  type Snapshot,
  type SnapshotQuery,
  type SnapshotSchedule,
  type SnapshotStorage,
} from '@laketender/contracts/snapshots';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Param, Post, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { TableReader } from '../contents/table-reader.ts';
import { Answers, RelationName } from '../http/route.ts';
import { ExportsService } from './exports.service.ts';
import { pinnedStorageOf } from './pinned-storage.ts';
import { SchedulesService } from './schedules.service.ts';
import { SnapshotsService } from './snapshots.service.ts';

const ScheduleName = (): ParameterDecorator => Param('name', { schema: scheduleNameSchema });

@Controller('api/v1')
export class SnapshotsController {
  constructor(
    private readonly snapshots: SnapshotsService,
    private readonly schedules: SchedulesService,
    private readonly exports: ExportsService,
    private readonly reader: TableReader,
  ) {}

  @Post('snapshots')
  @Allow('operator')
  @Concerns('own teams')
  @Answers(201, snapshotSchema, 'Take a snapshot view, and answer once it is pinned')
  create(
    @Body({ schema: newSnapshotSchema }) body: NewSnapshot,
    @CurrentCaller() caller: Caller,
  ): Promise<Snapshot> {
    return this.snapshots.create(body, caller);
  }

  @Get('snapshots')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(snapshotSchema), 'List the snapshot views')
  list(
    @Query({ schema: snapshotQuerySchema }) query: SnapshotQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Snapshot>> {
    return this.snapshots.list(query, caller);
  }

  @Get('snapshots/:name')
  @Allow('viewer')
  @Concerns('snapshot')
  @Answers(200, snapshotSchema, 'Get a snapshot view')
  get(@RelationName() name: string): Promise<Snapshot> {
    return this.snapshots.get(name);
  }

  @Get('snapshots/:name/storage')
  @Allow('viewer')
  @Concerns('snapshot')
  @Answers(
    200,
    snapshotStorageSchema,
    'Measure the storage that a snapshot pins, and the archival that it blocks',
  )
  async storage(@RelationName() name: string): Promise<SnapshotStorage> {
    const { tableId, savepoints } = await this.snapshots.rowOf(name);
    return this.reader.withTable(tableId, (table) => pinnedStorageOf(table, savepoints));
  }

  @Delete('snapshots/:name')
  @Allow('operator')
  @Concerns('snapshot')
  @Answers(204, undefined, 'Delete a snapshot view, and so free its files')
  remove(@RelationName() name: string): Promise<void> {
    return this.snapshots.remove(name);
  }

  @Post('snapshots/:name/exports')
  @Allow('admin')
  @Concerns('snapshot')
  @Answers(202, exportSchema, 'Copy a snapshot, unmasked, to Parquet files or a Hudi table')
  export(
    @RelationName() name: string,
    @Body({ schema: exportRequestSchema }) body: NewExport,
    @CurrentCaller() caller: Caller,
  ): Promise<Export> {
    return this.exports.start(name, body, caller);
  }

  @Get('snapshots/:name/exports')
  @Allow('admin')
  @Concerns('snapshot')
  @Answers(200, pageOf(exportSchema), "List a snapshot's exports, newest first")
  listExports(
    @RelationName() name: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Export>> {
    return this.exports.list(name, query, caller);
  }

  @Get('snapshot-schedules')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(snapshotScheduleSchema), 'List the schedules of snapshots')
  listSchedules(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<SnapshotSchedule>> {
    return this.schedules.list(query, caller);
  }

  @Put('snapshot-schedules/:name')
  @Allow('operator')
  @Concerns('own teams')
  @Answers(200, snapshotScheduleSchema, 'Take a snapshot every hour or day')
  saveSchedule(
    @ScheduleName() name: string,
    @Body({ schema: scheduleSettingsSchema }) body: ScheduleSettings,
    @CurrentCaller() caller: Caller,
  ): Promise<SnapshotSchedule> {
    return this.schedules.save(name, body, caller);
  }

  @Delete('snapshot-schedules/:name')
  @Allow('operator')
  @Concerns('schedule')
  @Answers(204, undefined, 'End a schedule. Its snapshots stay until they expire')
  removeSchedule(@ScheduleName() name: string): Promise<void> {
    return this.schedules.remove(name);
  }
}
