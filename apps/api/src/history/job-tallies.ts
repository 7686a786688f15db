import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import { Prisma } from '@laketender/store/models';
import { startOf } from '@laketender/store/sample-steps';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { isOwnedBy, type Teams } from '../auth/teams.ts';
import { added, type Tally } from './tally.ts';

/**
 * A job's end is stored a moment after its end time is taken, so an hour is tallied only this long after it
 * ends.
 */
const SETTLED_MS = 5 * MINUTE;
/** How long tallies are kept, which exceeds the longest period of an overview. */
const KEPT_MS = 32 * DAY;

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
    if (teams) return this.count(from, null, teams);
    const { jobTally } = this.store.db;
    const where = { at: { gte: from } };
    const [first, last] = await Promise.all([
      jobTally.findFirst({ where, orderBy: { at: 'asc' } }),
      jobTally.findFirst({ where, orderBy: { at: 'desc' } }),
    ]);
    if (!first || !last) return this.count(from, null);
    const [before, after] = await Promise.all([this.count(from, first.at), this.count(last.at, null)]);
    return added(added(before, after), added(last.totals as Tally, first.totals as Tally, -1));
  }

  /**
   * Stores the running total for each hour that has passed. Each total builds on the previous stored one,
   * whichever leader stored that.
   */
  async catchUp(stopping?: AbortSignal): Promise<void> {
    const { jobTally } = this.store.db;
    const nowMs = (await this.store.now()).getTime();
    const oldest = new Date(nowMs - KEPT_MS);
    await jobTally.deleteMany({ where: { at: { lt: oldest } } });
    while (!stopping?.aborted) {
      const last = await jobTally.findFirst({ orderBy: { at: 'desc' } });
      const atMs = last ? last.at.getTime() + HOUR : await this.firstHourSince(oldest);
      if (atMs === undefined || atMs + SETTLED_MS > nowMs) return;
      const at = new Date(atMs);
      const totals = last ? added(last.totals as Tally, await this.count(last.at, at)) : {};
      await jobTally.createMany({ data: { at, totals }, skipDuplicates: true });
    }
  }

  private async firstHourSince(from: Date): Promise<number | undefined> {
    const first = await this.store.db.job.findFirst({
      where: { finishedAt: { gte: from } },
      orderBy: { finishedAt: 'asc' },
      select: { finishedAt: true },
    });
    return first?.finishedAt ? startOf(first.finishedAt.getTime(), HOUR) : undefined;
  }

  /** Durations are rounded to two significant digits, which bounds the number of keys. */
  private async count(from: Date, until: Date | null, teams?: string[]): Promise<Tally> {
    const ofTeams = teams
      ? Prisma.sql`AND "tableId" IN (SELECT id FROM tables WHERE ${isOwnedBy({ teams })})`
      : Prisma.empty;
    const [{ tally }] = await this.store.db.$queryRaw<[{ tally: Tally }]>`
      WITH ended AS MATERIALIZED (
        SELECT service, state, greatest(round(date_part('epoch', "finishedAt" - "startedAt") * 1000), 0) AS ms,
          CASE WHEN service = 'cleaning' THEN (result #>> '{receipt,before,bytes}')::float8 END AS bytes
        FROM jobs WHERE "finishedAt" >= ${from} AND "finishedAt" < coalesce(${until}::timestamp, 'infinity') AND NOT "dryRun" ${ofTeams}
      ), sums (service, of, value) AS (
        SELECT service, state::text, count(*) FROM ended GROUP BY service, state
        UNION ALL SELECT service, 'bytes', sum(bytes) FROM ended WHERE bytes > 0 GROUP BY service
        UNION ALL SELECT service, rounded::text, count(*) FROM (
          SELECT service, (floor(ms / unit + 0.5) * unit)::bigint AS rounded
          FROM ended, LATERAL (SELECT 10 ^ floor(log(greatest(ms, 10)) - 1) AS unit) AS units
          WHERE state = 'succeeded') AS durations
        GROUP BY service, rounded)
      SELECT coalesce(jsonb_object_agg(service || ' ' || of, value), '{}') AS tally FROM sums`;
    return tally;
  }
}
