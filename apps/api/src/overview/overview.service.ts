import { HOUR } from '@laketender/common/durations';
import type { Overview, OverviewQuery } from '@laketender/contracts/overview';
import type { Tally } from '@laketender/store/repositories/job-tally-repository';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { History } from '../history/history.ts';
import { JobTallies } from '../history/job-tallies.ts';
import { reclaimedBytesOf, summaryOf } from '../history/tally.ts';

const MAX_NEEDING_ATTENTION = 10;

@Injectable()
export class OverviewService {
  constructor(
    private readonly store: Store,
    private readonly history: History,
    private readonly tallies: JobTallies,
  ) {}

  async get({ hours }: OverviewQuery, caller: Teams): Promise<Overview> {
    const since = new Date(Date.now() - hours * HOUR);
    const [tables, attention, trend, ended] = await Promise.all([
      this.store.fleet.totals(caller.teams),
      this.store.fleet.needingAttention(caller.teams, MAX_NEEDING_ATTENTION),
      this.history.ofFleet(hours, caller),
      this.tallies.since(since, caller),
    ]);
    return {
      tables,
      trend,
      jobs: await this.jobs(ended, caller),
      reclaimedBytes: reclaimedBytesOf(ended),
      attention,
    };
  }

  private async jobs(ended: Tally, caller: Teams): Promise<Overview['jobs']> {
    const [queued, running] = await Promise.all([
      this.store.fleet.countJobs('queued', caller.teams),
      this.store.fleet.countJobs('running', caller.teams),
    ]);
    return { ...summaryOf(ended), queued, running };
  }
}
