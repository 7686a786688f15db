import { Watches } from '@laketender/observer/watches';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { TableRoots } from '@laketender/security/table-roots';
import { Store } from '@laketender/store/store';
import { Module, type DynamicModule } from '@nestjs/common';
import { AuditModule } from './audit/audit.module.ts';
import { AuthModule } from './auth/auth.module.ts';
import { ChecksModule } from './checks/checks.module.ts';
import { ConfigurationModule } from './configuration/configuration.module.ts';
import { ConsumersModule } from './consumers/consumers.module.ts';
import { ContentsModule } from './contents/contents.module.ts';
import { DerivedModule } from './derived/derived.module.ts';
import { DiscoveryModule } from './discovery/discovery.module.ts';
import { EventsModule } from './events/events.module.ts';
import { HintsModule } from './hints/hints.module.ts';
import { IngestionsModule } from './ingestions/ingestions.module.ts';
import { JobsModule } from './jobs/jobs.module.ts';
import { LifecycleModule } from './lifecycle/lifecycle.module.ts';
import { MetastoresModule } from './metastores/metastores.module.ts';
import { MonitoringModule } from './monitoring/monitoring.module.ts';
import { OnboardingModule } from './onboarding/onboarding.module.ts';
import { OPTIONS, type ApiOptions } from './options.ts';
import { OverviewModule } from './overview/overview.module.ts';
import { PoolsModule } from './pools/pools.module.ts';
import { QueriesModule } from './queries/queries.module.ts';
import { SchedulerModule } from './scheduler/scheduler.module.ts';
import { SnapshotsModule } from './snapshots/snapshots.module.ts';
import { StoragesModule } from './storages/storages.module.ts';
import { TablesModule } from './tables/tables.module.ts';
import { ViewsModule } from './views/views.module.ts';

@Module({
  imports: [
    ConsumersModule,
    LifecycleModule,
    AuditModule,
    AuthModule,
    TablesModule,
    ContentsModule,
    HintsModule,
    OverviewModule,
    JobsModule,
    SchedulerModule,
    OnboardingModule,
    PoolsModule,
    StoragesModule,
    MetastoresModule,
    DiscoveryModule,
    EventsModule,
    ConfigurationModule,
    QueriesModule,
    ViewsModule,
    SnapshotsModule,
    ChecksModule,
    IngestionsModule,
    DerivedModule,
    MonitoringModule,
  ],
})
export class AppModule {
  static with(options: ApiOptions): DynamicModule {
    const providers = [
      { provide: OPTIONS, useValue: options },
      { provide: Watches, useValue: options.watches },
      { provide: Store, useValue: options.store },
      { provide: TableRoots, useValue: options.roots },
      { provide: OutboundHosts, useValue: options.outbound },
    ];
    return { module: AppModule, global: true, providers, exports: providers };
  }
}
