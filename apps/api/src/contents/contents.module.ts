import { Module } from '@nestjs/common';
import { ContentsController } from './contents.controller.ts';
import { TableViews } from './table-views.ts';

@Module({
  controllers: [ContentsController],
  providers: [TableViews],
  exports: [TableViews],
})
export class ContentsModule {}
