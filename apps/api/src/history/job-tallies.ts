import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import type { Tally } from '@laketender/store/repositories/job-tally-repository';
import { startOf } from '@laketender/store/rows/sample-steps';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { added } from './tally.ts';

/**
 * A job's end is stored a moment after its end time is taken, so an hour is tallied only this long after it
 * ends.
 */
const SETTLED_MS = 5 * MINUTE;
/** How long tallies are kept, which exceeds the longest period of an overview. */
const TALLY_RETENTION_MS = 32 * DAY;

/**
 * Keeps running totals of jobs at each full hour, so that summing a period of any length reads only two hours
 * of jobs.
 */
@Injectable()
export class JobTallies {
  constructor(private readonly store: Store) {}

  /**
   * Sums the jobs that have ended since `from`. The running totals cover the whole fleet, so a team's jobs
   * are counted one by one.
   */
  async since(from: Date, { teams }: Teams = {}): Promise<Tally> {
    const { jobTallies } = this.store;
    if (teams) return jobTallies.count(from, null, teams);
    const [first, last] = await Promise.all([jobTallies.find('first', from), jobTallies.find('last', from)]);
    if (!first || !last) return jobTallies.count(from, null);
    const [before, after] = await Promise.all([
      jobTallies.count(from, first.at),
      jobTallies.count(last.at, null),
    ]);
    return added(added(before, after), added(last.totals, first.totals, -1));
  }

  /**
   * Stores the running total for each hour that has passed. Each total builds on the previous stored one,
   * whichever replica stored that.
   */
  async catchUp(stopping?: AbortSignal): Promise<void> {
    const { jobTallies } = this.store;
    const nowMs = (await this.store.now()).getTime();
    const oldest = new Date(nowMs - TALLY_RETENTION_MS);
    await jobTallies.deleteOlderThan(oldest);
    while (!stopping?.aborted) {
      const last = await jobTallies.find('last');
      const atMs = last ? last.at.getTime() + HOUR : await this.firstHourSince(oldest);
      if (atMs === undefined || atMs + SETTLED_MS > nowMs) return;
      const at = new Date(atMs);
      const totals = last ? added(last.totals, await jobTallies.count(last.at, at)) : {};
      await jobTallies.add({ at, totals });
    }
  }

  private async firstHourSince(from: Date): Promise<number | undefined> {
    const first = await this.store.jobTallies.firstEndSince(from);
    return first ? startOf(first.getTime(), HOUR) : undefined;
  }
}
