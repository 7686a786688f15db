import { Module } from '@nestjs/common';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { DiscoveriesController } from './discoveries.controller.ts';
import { DiscoveriesService } from './discoveries.service.ts';
import { Scanner } from './scanner.ts';

@Module({
  imports: [ProfilesModule, TablesModule],
  controllers: [DiscoveriesController],
  providers: [DiscoveriesService, Scanner],
  exports: [DiscoveriesService],
})
export class DiscoveryModule {}
