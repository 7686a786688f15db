import { Module } from '@nestjs/common';
import { ConsumersController } from './consumers.controller.ts';
import { ConsumersService } from './consumers.service.ts';

@Module({ controllers: [ConsumersController], providers: [ConsumersService] })
export class ConsumersModule {}
