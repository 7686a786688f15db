import { inRounds } from '@laketender/store/tasks/task';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { Metrics } from '../monitoring/metrics.ts';
import { Decider } from './decider.ts';
import { Dispatcher } from './dispatcher.ts';

const PAUSE_MS = 200;

/** Runs the task `scheduling`: it decides what each due table needs, and turns the decisions into jobs. */
@Injectable()
export class Scheduler implements OnModuleInit {
  constructor(
    private readonly tasks: BackgroundTasks,
    private readonly decider: Decider,
    private readonly dispatcher: Dispatcher,
    private readonly metrics: Metrics,
  ) {}

  onModuleInit(): void {
    this.tasks.add(
      inRounds('scheduling', PAUSE_MS, (ended) => this.metrics.timePass(() => this.pass(ended))),
    );
  }

  /** Decides for every table that is due, and fills the pools' queues as it goes. */
  private async pass(ended: AbortSignal): Promise<void> {
    for (let hasMore = true; hasMore && !ended.aborted;) {
      hasMore = await this.decider.round();
      await this.dispatcher.round();
    }
  }
}
