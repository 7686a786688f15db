import { Module } from '@nestjs/common';
import { MetastoresModule } from '../metastores/metastores.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { DeadLettersController } from './dead-letters.controller.ts';
import { DeadLettersService } from './dead-letters.service.ts';
import { IngestionsController } from './ingestions.controller.ts';
import { IngestionsService } from './ingestions.service.ts';
import { SlotWatch } from './slot-watch.ts';
import { Targets } from './targets.ts';

@Module({
  imports: [MetastoresModule, TablesModule, ProfilesModule],
  controllers: [IngestionsController, DeadLettersController],
  providers: [IngestionsService, DeadLettersService, Targets, SlotWatch],
})
export class IngestionsModule {}
