import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { QueriesModule } from '../queries/queries.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { Checker } from './checker.ts';
import { ChecksController } from './checks.controller.ts';
import { ChecksService } from './checks.service.ts';

@Module({
  imports: [TablesModule, ContentsModule, QueriesModule],
  controllers: [ChecksController],
  providers: [Checker, ChecksService],
  exports: [Checker],
})
export class ChecksModule {}
