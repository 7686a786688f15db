import { Module } from '@nestjs/common';
import { ContentsController } from './contents.controller.ts';
import { Renames } from './renames.ts';
import { TableReader } from './table-reader.ts';

@Module({
  controllers: [ContentsController],
  providers: [TableReader, Renames],
  exports: [TableReader, Renames],
})
export class ContentsModule {}
