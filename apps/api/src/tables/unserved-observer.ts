import { Observer } from '@laketender/observer/observer';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';

/** Observes the tables whose pool has no worker, so that their state and their alerts stay true. */
@Injectable()
export class UnservedObserver implements OnModuleInit {
  constructor(
    private readonly tasks: BackgroundTasks,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onModuleInit(): void {
    this.tasks.add(new Observer(this.options).handler);
  }
}
