import { Module } from '@nestjs/common';
import { PoolsModule } from '../pools/pools.module.ts';
import { Metrics } from './metrics.ts';
import { MonitoringController } from './monitoring.controller.ts';

@Module({
  imports: [PoolsModule],
  controllers: [MonitoringController],
  providers: [Metrics],
  exports: [Metrics],
})
export class MonitoringModule {}
