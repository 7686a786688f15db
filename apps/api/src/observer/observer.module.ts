import { Module } from '@nestjs/common';
import { HistoryModule } from '../history/history.module.ts';
import { Examiner } from './examiner.ts';
import { FirstLook } from './first-look.ts';
import { Observations } from './observations.ts';
import { Observer } from './observer.ts';
import { Watches } from './watches.ts';

@Module({
  imports: [HistoryModule],
  providers: [Observer, Observations, Watches, FirstLook, Examiner],
  exports: [FirstLook, Watches],
})
export class ObserverModule {}
