import { Store } from '@laketender/store/store';
import type { TaskHandler } from '@laketender/store/tasks/task';
import type { TaskRunner } from '@laketender/store/tasks/task-runner';
import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';

/** Runs this replica's share of the API's tasks. A provider adds its handlers in `onModuleInit`. */
@Injectable()
export class BackgroundTasks implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly handlers: TaskHandler[] = [];
  private runner: TaskRunner | undefined;

  constructor(private readonly store: Store) {}

  add(...handlers: TaskHandler[]): void {
    this.handlers.push(...handlers);
  }

  async onApplicationBootstrap(): Promise<void> {
    this.runner = this.store.runnerOf(this.handlers);
    await this.runner.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await this.runner?.stop();
  }
}
