import { Module } from '@nestjs/common';
import { DiscoveryModule } from '../discovery/discovery.module.ts';
import { EventsModule } from '../events/events.module.ts';
import { ProfilesModule } from '../profiles/profiles.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { ConfigurationController } from './configuration.controller.ts';
import { ConfigurationService } from './configuration.service.ts';

@Module({
  imports: [DiscoveryModule, EventsModule, ProfilesModule, TablesModule],
  controllers: [ConfigurationController],
  providers: [ConfigurationService],
})
export class ConfigurationModule {}
