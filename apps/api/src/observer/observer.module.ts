import { Module } from '@nestjs/common';
import { HistoryModule } from '../history/history.module.ts';
import { QuickChecker } from './quick-checker.ts';
import { FirstObservation } from './first-observation.ts';
import { Observations } from './observations.ts';
import { Observer } from './observer.ts';
import { Watches } from './watches.ts';

@Module({
  imports: [HistoryModule],
  providers: [Observer, Observations, Watches, FirstObservation, QuickChecker],
  exports: [FirstObservation, Watches],
})
export class ObserverModule {}
