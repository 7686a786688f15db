import { Module } from '@nestjs/common';
import { HintsController } from './hints.controller.ts';
import { HintsService } from './hints.service.ts';

@Module({ controllers: [HintsController], providers: [HintsService] })
export class HintsModule {}
