import { Module } from '@nestjs/common';
import { MetastoresModule } from '../metastores/metastores.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { DiscoveriesController } from './discoveries.controller.ts';
import { DiscoveriesService } from './discoveries.service.ts';
import { Scanner } from './scanner.ts';

@Module({
  imports: [MetastoresModule, ProfilesModule, TablesModule],
  controllers: [DiscoveriesController],
  providers: [DiscoveriesService, Scanner],
  exports: [DiscoveriesService],
})
export class DiscoveryModule {}
