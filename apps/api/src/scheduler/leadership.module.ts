import { Global, Module } from '@nestjs/common';
import { Leadership } from './leadership.ts';

@Global()
@Module({ providers: [Leadership], exports: [Leadership] })
export class LeadershipModule {}
