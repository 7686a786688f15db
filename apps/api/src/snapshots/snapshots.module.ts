import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { JobsModule } from '../jobs/jobs.module.ts';
import { MetastoresModule } from '../metastores/metastores.module.ts';
import { QueriesModule } from '../queries/queries.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { ExportsService } from './exports.service.ts';
import { Pins } from './pins.ts';
import { SchedulesService } from './schedules.service.ts';
import { SnapshotsController } from './snapshots.controller.ts';
import { SnapshotsService } from './snapshots.service.ts';

@Module({
  imports: [MetastoresModule, ContentsModule, JobsModule, QueriesModule, TablesModule],
  controllers: [SnapshotsController],
  providers: [Pins, SnapshotsService, SchedulesService, ExportsService],
})
export class SnapshotsModule {}
