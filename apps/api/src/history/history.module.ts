import { Module } from '@nestjs/common';
import { HistoryController } from './history.controller.ts';
import { History } from './history.ts';
import { JobTallies } from './job-tallies.ts';
import { Retention } from './retention.ts';

@Module({
  controllers: [HistoryController],
  providers: [History, JobTallies, Retention],
  exports: [History, JobTallies],
})
export class HistoryModule {}
