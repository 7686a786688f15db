import { Module } from '@nestjs/common';
import { Metrics } from './metrics.ts';
import { MonitoringController } from './monitoring.controller.ts';

@Module({ controllers: [MonitoringController], providers: [Metrics] })
export class MonitoringModule {}
