import { Module } from '@nestjs/common';
import { StoragesController } from './storages.controller.ts';
import { StoragesService } from './storages.service.ts';

@Module({ controllers: [StoragesController], providers: [StoragesService] })
export class StoragesModule {}
