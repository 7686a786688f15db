import { Module } from '@nestjs/common';
import { HistoryController } from './history.controller.ts';
import { History } from './history.ts';
import { Retention } from './retention.ts';

@Module({ controllers: [HistoryController], providers: [History, Retention], exports: [History] })
export class HistoryModule {}
