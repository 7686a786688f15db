import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  columnsSchema,
  fileGroupQuerySchema,
  fileGroupSchema,
  fileSizesSchema,
  indexSchema,
  instantDetailSchema,
  instantFileSchema,
  instantFilesQuerySchema,
  instantQuerySchema,
  partitionFilterSchema,
  partitionQuerySchema,
  partitionSchema,
  propertySchema,
  timelineEntrySchema,
  type Columns,
  type FileGroup,
  type FileGroupQuery,
  type FileSizes,
  type Index,
  type InstantDetail,
  type InstantFile,
  type InstantFilesQuery,
  type InstantQuery,
  type Partition,
  type PartitionFilter,
  type PartitionQuery,
  type Property,
  type TimelineEntry,
} from '@laketender/contracts/table-contents';
import {
  fileSliceSchema,
  savepointSchema,
  timelineQuerySchema,
  type FileSlice,
  type Savepoint,
  type TimelineQuery,
} from '@laketender/contracts/timeline';
import { Controller, Get, Param, Query, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns } from '../auth/access.ts';
import { adminsOnlyIfMasked } from '../auth/masking.ts';
import { Answers, Id } from '../http/route.ts';
import * as definition from './definition.ts';
import * as files from './files.ts';
import { RenameRecorder } from './rename-recorder.ts';
import { TableReader } from './table-reader.ts';
import * as timeline from './timeline.ts';

const NamesCheck = adminsOnlyIfMasked('The names of partitions and files', 'names');

/** Serves a table's contents, read from storage at the time of the request. */
@Controller('api/v1/tables/:id')
@Concerns('table')
export class ContentsController {
  constructor(private readonly reader: TableReader) {}

  @Get('timeline')
  @Allow('viewer')
  @Answers(200, pageOf(timelineEntrySchema), 'List the active timeline')
  timeline(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<TimelineEntry>> {
    return this.reader.withTimeline(id, (view) => timeline.activeInstants(view, query));
  }

  @Get('archived-instants')
  @Allow('viewer')
  @Answers(200, pageOf(timelineEntrySchema), 'List the archived timeline')
  archivedInstants(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<TimelineEntry>> {
    return this.reader.withTimeline(id, (view) => timeline.archivedInstants(view, query));
  }

  @Get('instants/:time')
  @Allow('viewer')
  @UseInterceptors(RenameRecorder)
  @Answers(200, instantDetailSchema, 'Get an active instant with its statistics')
  instant(
    @Id() id: string,
    @Param('time') time: string,
    @Query({ schema: instantQuerySchema }) query: InstantQuery,
  ): Promise<InstantDetail> {
    return this.reader.withTimeline(id, (view) => timeline.instantDetail(view, time, query));
  }

  @Get('instants/:time/files')
  @Allow('viewer')
  @UseInterceptors(NamesCheck, RenameRecorder)
  @Answers(200, pageOf(instantFileSchema), 'List the files that an active instant names')
  instantFiles(
    @Id() id: string,
    @Param('time') time: string,
    @Query({ schema: instantFilesQuerySchema }) query: InstantFilesQuery,
  ): Promise<Page<InstantFile>> {
    return this.reader.withTimeline(id, (view) => timeline.instantFiles(view, time, query));
  }

  @Get('savepoints')
  @Allow('viewer')
  @Answers(200, pageOf(savepointSchema), 'List the savepoints')
  savepoints(
    @Id() id: string,
    @Query({ schema: timelineQuerySchema }) query: TimelineQuery,
  ): Promise<Page<Savepoint>> {
    return this.reader.withTable(id, (table) => timeline.savepoints(table, query));
  }

  @Get('partitions')
  @Allow('viewer')
  @UseInterceptors(NamesCheck, RenameRecorder)
  @Answers(200, pageOf(partitionSchema), 'List the partitions with their sizes and backlog')
  partitions(
    @Id() id: string,
    @Query({ schema: partitionQuerySchema }) query: PartitionQuery,
  ): Promise<Page<Partition>> {
    return this.reader.withFiles(id, (view) => files.partitions(view, query));
  }

  @Get('file-sizes')
  @Allow('viewer')
  @UseInterceptors(NamesCheck, RenameRecorder)
  @Answers(200, fileSizesSchema, 'Count the latest file slices by size')
  fileSizes(
    @Id() id: string,
    @Query({ schema: partitionFilterSchema }) query: PartitionFilter,
  ): Promise<FileSizes> {
    return this.reader.withFiles(id, (view) => files.fileSizes(view, query));
  }

  @Get('file-groups')
  @Allow('viewer')
  @UseInterceptors(NamesCheck, RenameRecorder)
  @Answers(200, pageOf(fileGroupSchema), 'List the live file groups with all their slices')
  fileGroups(
    @Id() id: string,
    @Query({ schema: fileGroupQuerySchema }) query: FileGroupQuery,
  ): Promise<Page<FileGroup>> {
    return this.reader.withFiles(id, (view) => files.fileGroups(view, query));
  }

  @Get('file-slices')
  @Allow('viewer')
  @UseInterceptors(NamesCheck, RenameRecorder)
  @Answers(200, pageOf(fileSliceSchema), 'List the latest file slices')
  fileSlices(
    @Id() id: string,
    @Query({ schema: fileGroupQuerySchema }) query: FileGroupQuery,
  ): Promise<Page<FileSlice>> {
    return this.reader.withFiles(id, (view) => files.fileSlices(view, query));
  }

  @Get('schema')
  @Allow('viewer')
  @Answers(200, columnsSchema, 'Get the columns and the keys')
  schema(@Id() id: string): Promise<Columns> {
    return this.reader.withTable(id, definition.columns);
  }

  @Get('properties')
  @Allow('viewer')
  @Answers(200, pageOf(propertySchema), 'List the properties, without their secrets')
  properties(
    @Id() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<Property>> {
    return this.reader.withTable(id, (table) => definition.properties(table, query));
  }

  @Get('indexes')
  @Allow('viewer')
  @Answers(200, pageOf(indexSchema), 'List the indexes of the metadata table')
  indexes(@Id() id: string, @Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Index>> {
    return this.reader.withTable(id, (table) => definition.indexes(table, query));
  }
}
