import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Decider } from './decider.ts';
import { Dispatcher } from './dispatcher.ts';
import { Leadership } from './leadership.ts';

const PAUSE_MS = 150;

@Injectable()
export class Scheduler implements OnApplicationBootstrap {
  constructor(
    private readonly leadership: Leadership,
    private readonly decider: Decider,
    private readonly dispatcher: Dispatcher,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('schedule', PAUSE_MS, async () => {
      for (let hasMore = true; hasMore && this.leadership.isLeader;) {
        hasMore = await this.decider.round();
        await this.dispatcher.round();
      }
    });
  }
}
