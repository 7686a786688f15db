import { Module } from '@nestjs/common';
import { CatalogSyncer } from './catalog-syncer.ts';
import { CatalogSyncsController } from './catalog-syncs.controller.ts';
import { CatalogSyncsService } from './catalog-syncs.service.ts';
import { MetastoresController } from './metastores.controller.ts';
import { MetastoresService } from './metastores.service.ts';

@Module({
  controllers: [MetastoresController, CatalogSyncsController],
  providers: [MetastoresService, CatalogSyncsService, CatalogSyncer],
  exports: [MetastoresService, CatalogSyncsService],
})
export class MetastoresModule {}
