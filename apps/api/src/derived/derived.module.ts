import { DERIVED_KINDS } from '@laketender/contracts/derived';
import { Module } from '@nestjs/common';
import { ChecksModule } from '../checks/checks.module.ts';
import { ContentsModule } from '../contents/contents.module.ts';
import { JobsModule } from '../jobs/jobs.module.ts';
import { MetastoresModule } from '../metastores/metastores.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { QueriesModule } from '../queries/queries.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { DerivationsService } from './derivations.service.ts';
import { DerivedTables } from './derived-tables.ts';
import { derivedControllerOf } from './derived.controller.ts';
import { Designer } from './designer.ts';
import { Downstream } from './downstream.ts';
import { InsightsController } from './insights.controller.ts';
import { LineageService } from './lineage.service.ts';
import { PipelinesController } from './pipelines.controller.ts';
import { ProjectionsController } from './projections.controller.ts';
import { RefreshScheduler } from './refresh-scheduler.ts';
import { SuggestionsService } from './suggestions.service.ts';

@Module({
  imports: [
    MetastoresModule,
    TablesModule,
    ProfilesModule,
    ContentsModule,
    QueriesModule,
    ChecksModule,
    JobsModule,
  ],
  controllers: [
    PipelinesController,
    ProjectionsController,
    ...DERIVED_KINDS.map(derivedControllerOf),
    InsightsController,
  ],
  providers: [
    DerivationsService,
    DerivedTables,
    Designer,
    Downstream,
    RefreshScheduler,
    LineageService,
    SuggestionsService,
  ],
})
export class DerivedModule {}
