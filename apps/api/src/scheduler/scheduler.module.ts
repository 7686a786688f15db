import { Module } from '@nestjs/common';
import { MonitoringModule } from '../monitoring/monitoring.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { Decider } from './decider.ts';
import { DecisionsController } from './decisions.controller.ts';
import { DecisionsService } from './decisions.service.ts';
import { Dispatcher } from './dispatcher.ts';
import { DoctorController } from './doctor.controller.ts';
import { PreviewsService } from './previews.service.ts';
import { Scheduler } from './scheduler.ts';
import { Situations } from './situations.ts';

@Module({
  imports: [ProfilesModule, MonitoringModule],
  controllers: [DecisionsController, DoctorController],
  providers: [Situations, Decider, Dispatcher, Scheduler, DecisionsService, PreviewsService],
  exports: [Situations],
})
export class SchedulerModule {}
