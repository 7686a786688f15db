import {
  databaseSchema,
  sourceTableSchema,
  type DatabaseConnection,
  type SourceTable,
} from '@laketender/contracts/ingestion-sources';
import {
  copyRequestSchema,
  ingestionChangeSchema,
  ingestionRemovalSchema,
  ingestionSchema,
  newIngestionSchema,
  type CopyRequest,
  type Ingestion,
  type IngestionChange,
  type IngestionRemoval,
  type NewIngestion,
} from '@laketender/contracts/ingestions';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Patch, Post, Query, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { Answers, Id } from '../http/route.ts';
import { IngestionsService } from './ingestions.service.ts';

@Controller('api/v1')
@UseInterceptors(MaskingInterceptor)
export class IngestionsController {
  constructor(private readonly ingestions: IngestionsService) {}

  @Post('ingestions')
  @Allow('operator')
  @Concerns('own teams')
  @Answers(201, ingestionSchema, 'Turn a topic or a database table into a Hudi table')
  create(
    @Body({ schema: newIngestionSchema }) body: NewIngestion,
    @CurrentCaller() caller: Caller,
  ): Promise<Ingestion> {
    return this.ingestions.create(body, caller);
  }

  @Get('ingestions')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(ingestionSchema), 'List the ingestions')
  list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Ingestion>> {
    return this.ingestions.list(query, caller);
  }

  @Get('ingestions/:id')
  @Allow('viewer')
  @Concerns('ingestion')
  @Answers(200, ingestionSchema, 'Get an ingestion, with its lag, throughput and last error')
  get(@Id() id: string): Promise<Ingestion> {
    return this.ingestions.get(id);
  }

  @Patch('ingestions/:id')
  @Allow('operator')
  @Concerns('ingestion')
  @Answers(200, ingestionSchema, 'Pause, resume or change an ingestion')
  change(
    @Id() id: string,
    @Body({ schema: ingestionChangeSchema }) body: IngestionChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Ingestion> {
    return this.ingestions.change(id, body, caller);
  }

  @Post('ingestions/:id/copy')
  @Allow('operator')
  @Concerns('ingestion')
  @Answers(202, ingestionSchema, "Copy a database's table again, and delete the rows that it no longer has")
  copy(
    @Id() id: string,
    @Body({ schema: copyRequestSchema }) { removeOtherRows }: CopyRequest,
    @CurrentCaller() caller: Caller,
  ): Promise<Ingestion> {
    return this.ingestions.compare(id, { kind: 'copy', removeOtherRows }, caller);
  }

  @Post('ingestions/:id/reconcile')
  @Allow('operator')
  @Concerns('ingestion')
  @Answers(
    202,
    ingestionSchema,
    "Compare a database's table with its copy now, throttled, and repair what differs",
  )
  reconcile(@Id() id: string, @CurrentCaller() caller: Caller): Promise<Ingestion> {
    return this.ingestions.compare(id, { kind: 'reconciliation', removeOtherRows: false }, caller);
  }

  @Delete('ingestions/:id')
  @Allow('operator')
  @Concerns('ingestion')
  @Answers(
    204,
    undefined,
    'Delete an ingestion with its dead letters and its replication slot. Its table stays',
  )
  remove(
    @Id() id: string,
    @Query({ schema: ingestionRemovalSchema }) { force }: IngestionRemoval,
  ): Promise<void> {
    return this.ingestions.remove(id, force === 'true');
  }

  @Post('source-tables')
  @Allow('operator')
  @Concerns('own teams')
  @Answers(200, pageOf(sourceTableSchema), "List a database's tables, to pick from")
  tables(@Body({ schema: databaseSchema }) connection: DatabaseConnection): Promise<Page<SourceTable>> {
    return this.ingestions.tablesOf(connection);
  }
}
