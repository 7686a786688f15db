import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { QueriesModule } from '../queries/queries.module.ts';
import { TablesModule } from '../tables/tables.module.ts';
import { ViewsController } from './views.controller.ts';
import { ViewsService } from './views.service.ts';

@Module({
  imports: [TablesModule, ContentsModule, QueriesModule],
  controllers: [ViewsController],
  providers: [ViewsService],
})
export class ViewsModule {}
