import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { JobsController } from './jobs.controller.ts';
import { JobsService } from './jobs.service.ts';

@Module({
  imports: [ContentsModule, TablesModule],
  controllers: [JobsController],
  providers: [JobsService],
  exports: [JobsService],
})
export class JobsModule {}
