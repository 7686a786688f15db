import { Module } from '@nestjs/common';
import { ContentsModule } from '../contents/contents.module.ts';
import { ConsumersController } from './consumers.controller.ts';
import { ConsumersService } from './consumers.service.ts';

@Module({ imports: [ContentsModule], controllers: [ConsumersController], providers: [ConsumersService] })
export class ConsumersModule {}
