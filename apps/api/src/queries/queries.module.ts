import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { QueriesController } from './queries.controller.ts';
import { QueriesService } from './queries.service.ts';
import { QueryPool } from './query-pool.ts';
import { RowsController } from './rows.controller.ts';
import { RowsService } from './rows.service.ts';

@Module({
  imports: [TablesModule, ContentsModule],
  controllers: [QueriesController, RowsController],
  providers: [QueryPool, QueriesService, RowsService],
  exports: [QueryPool, QueriesService],
})
export class QueriesModule {}
