import { Store } from '@laketender/store/store';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Metrics } from '../monitoring/metrics.ts';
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
    private readonly metrics: Metrics,
  ) {}

  onApplicationBootstrap(): void {
    this.leadership.whileLeading('schedule', PAUSE_MS, async () => {
      if (await this.hasWork()) await this.metrics.timePass(() => this.pass());
    });
  }

  /** Decides for every table that is due, and fills the pools' queues as it goes. */
  private async pass(): Promise<void> {
    for (let hasMore = true; hasMore && this.leadership.isLeader && !this.leadership.stopping.aborted;) {
      hasMore = await this.decider.round();
      await this.dispatcher.round();
    }
  }

  /**
   * Whether any table is due for a decision or waiting for a job. Most rounds have no work, so this check is
   * a single statement.
   */
  private async hasWork(): Promise<boolean> {
    const [{ found }] = await this.store.db.$queryRaw<[{ found: boolean }]>`
      SELECT EXISTS (SELECT FROM tables WHERE "nextDecisionAt" <= now() AT TIME ZONE 'UTC')
        OR EXISTS (SELECT FROM tables WHERE place IS NOT NULL) AS found`;
    return found;
  }
}
