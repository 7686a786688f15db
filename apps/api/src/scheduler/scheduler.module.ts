import { Module } from '@nestjs/common';
import { TablesModule } from '../tables/tables.module.ts';
import { Scheduler } from './scheduler.ts';

@Module({ imports: [TablesModule], providers: [Scheduler] })
export class SchedulerModule {}
