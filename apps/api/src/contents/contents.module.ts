import { Module } from '@nestjs/common';
import { ContentsController } from './contents.controller.ts';
import { TableReader } from './table-reader.ts';

@Module({
  controllers: [ContentsController],
  providers: [TableReader],
  exports: [TableReader],
})
export class ContentsModule {}
