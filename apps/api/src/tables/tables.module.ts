import { Module } from '@nestjs/common';
import { ObserverModule } from '../observer/observer.module.ts';
import { TablesController } from './tables.controller.ts';
import { TablesService } from './tables.service.ts';

@Module({
  imports: [ObserverModule],
  controllers: [TablesController],
  providers: [TablesService],
  exports: [TablesService],
})
export class TablesModule {}
