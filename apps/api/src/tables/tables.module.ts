import { Module } from '@nestjs/common';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { BulkChanges } from './bulk-changes.ts';
import { TablesController } from './tables.controller.ts';
import { TablesService } from './tables.service.ts';
import { TeamPaths } from './team-paths.ts';
import { UnservedObserver } from './unserved-observer.ts';

@Module({
  imports: [ProfilesModule],
  controllers: [TablesController],
  providers: [TablesService, BulkChanges, TeamPaths, UnservedObserver],
  exports: [TablesService],
})
export class TablesModule {}
