import { Store } from '@laketender/store';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Decider } from './decider.ts';
import { Dispatcher } from './dispatcher.ts';
import { Leadership } from './leadership.ts';

const PAUSE_MS = 200;

@Injectable()
export class Scheduler implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly leadership: Leadership,
    private readonly decider: Decider,
    private readonly dispatcher: Dispatcher,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('schedule', PAUSE_MS, async () => {
      for (let hasMore = await this.hasWork(); hasMore && this.leadership.isLeader;) {
        hasMore = await this.decider.round();
        await this.dispatcher.round();
      }
    });
  }

  /** Most rounds have none, so this is one statement. */
  private async hasWork(): Promise<boolean> {
    const [{ found }] = await this.store.db.$queryRaw<[{ found: boolean }]>`
      SELECT EXISTS (SELECT FROM tables WHERE "nextDecisionAt" <= now() AT TIME ZONE 'UTC')
        OR EXISTS (SELECT FROM tables WHERE place IS NOT NULL) AS found`;
    return found;
  }
}
