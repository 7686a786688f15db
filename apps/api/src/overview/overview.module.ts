import { Module } from '@nestjs/common';
import { HistoryModule } from '../history/history.module.ts';
import { OverviewController } from './overview.controller.ts';
import { OverviewService } from './overview.service.ts';

@Module({ imports: [HistoryModule], controllers: [OverviewController], providers: [OverviewService] })
export class OverviewModule {}
