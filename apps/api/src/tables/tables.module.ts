import { Module } from '@nestjs/common';
import { ObserverModule } from '../observer/observer.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { BulkChanges } from './bulk-changes.ts';
import { TablesController } from './tables.controller.ts';
import { TablesService } from './tables.service.ts';
import { TeamPaths } from './team-paths.ts';

@Module({
  imports: [ProfilesModule, ObserverModule],
  controllers: [TablesController],
  providers: [TablesService, BulkChanges, TeamPaths],
  exports: [TablesService],
})
export class TablesModule {}
