import { Module } from '@nestjs/common';
import { ObserverModule } from '../observer/observer.module.ts';
import { ContentsController } from './contents.controller.ts';
import { TableViews } from './table-views.ts';

@Module({
  imports: [ObserverModule],
  controllers: [ContentsController],
  providers: [TableViews],
  exports: [TableViews],
})
export class ContentsModule {}
