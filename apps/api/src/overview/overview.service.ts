import { HOUR } from '@laketender/common/durations';
import { findingSchema, type Health } from '@laketender/contracts/decisions';
import type { Overview, OverviewQuery } from '@laketender/contracts/overview';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { isOwnedBy, tablesOf, type Teams } from '../auth/teams.ts';
import { History } from '../history/history.ts';
import { JobTallies } from '../history/job-tallies.ts';
import { reclaimedBytesOf, summaryOf, type Tally } from '../history/tally.ts';

const MAX_NEEDING_ATTENTION = 10;

type TableTotals = Omit<Overview['tables'], 'byHealth'> & Record<Health, number>;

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
      this.totals(caller),
      this.attention(caller),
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

  private async totals(caller: Teams): Promise<Overview['tables']> {
    const [{ healthy, observed, warning, critical, ...totals }] = await this.store.db.$queryRaw<
      [TableTotals]
    >`
      WITH kinds AS (
        SELECT health, "missesObjective", error IS NOT NULL AS "isUnreadable", paused, count(*) AS n,
          sum(bytes) AS bytes, sum("logBytes") AS "logBytes", sum("smallFiles") AS "smallFiles"
        FROM tables JOIN table_observations ON "tableId" = id JOIN table_schedules USING ("tableId")
        WHERE ${isOwnedBy(caller)} GROUP BY 1, 2, 3, 4)
      SELECT coalesce(sum(n), 0)::int AS total,
        coalesce(sum(n) FILTER (WHERE health = 'healthy'), 0)::int AS healthy,
        coalesce(sum(n) FILTER (WHERE health = 'observed'), 0)::int AS observed,
        coalesce(sum(n) FILTER (WHERE health = 'warning'), 0)::int AS warning,
        coalesce(sum(n) FILTER (WHERE health = 'critical'), 0)::int AS critical,
        coalesce(sum(n) FILTER (WHERE "missesObjective"), 0)::int AS "missingObjective",
        coalesce(sum(n) FILTER (WHERE "isUnreadable"), 0)::int AS unreadable,
        coalesce(sum(n) FILTER (WHERE paused), 0)::int AS paused,
        coalesce(sum(bytes), 0) AS bytes, coalesce(sum("logBytes"), 0) AS "logBytes",
        coalesce(sum("smallFiles"), 0)::float8 AS "smallFiles"
      FROM kinds`;
    return { ...totals, byHealth: { healthy, observed, warning, critical } };
  }

  private async attention(caller: Teams): Promise<Overview['attention']> {
    const worst = await this.store.db.$queryRaw<Overview['attention']>`
      SELECT json_build_object('id', id, 'name', tables.name, 'owner', owner) AS table, health::text, "missesObjective",
        findings -> 0 AS finding
      FROM tables JOIN table_schedules AS schedule ON "tableId" = id JOIN table_observations USING ("tableId")
      WHERE (health IN ('warning', 'critical') OR "missesObjective") AND ${isOwnedBy(caller)}
      ORDER BY schedule.health DESC, "missesObjective" DESC, "logBytes" DESC, tables.name LIMIT ${MAX_NEEDING_ATTENTION}`;
    return worst.map((each) => ({ ...each, finding: findingSchema.nullable().parse(each.finding) }));
  }

  private async jobs(ended: Tally, caller: Teams): Promise<Overview['jobs']> {
    const { job } = this.store.db;
    const [queued, running] = await Promise.all([
      job.count({ where: { state: 'queued', dryRun: false, table: tablesOf(caller) } }),
      job.count({ where: { state: 'running', dryRun: false, table: tablesOf(caller) } }),
    ]);
    return { ...summaryOf(ended), queued, running };
  }
}
