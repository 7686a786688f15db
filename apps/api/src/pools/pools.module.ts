import { Module } from '@nestjs/common';
import { PoolsController } from './pools.controller.ts';
import { PoolsService } from './pools.service.ts';

@Module({ controllers: [PoolsController], providers: [PoolsService], exports: [PoolsService] })
export class PoolsModule {}
