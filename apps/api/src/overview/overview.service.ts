import { findingSchema, type Health, type Overview, type OverviewQuery } from '@laketender/contracts';
import { Store } from '@laketender/store';
import { Injectable } from '@nestjs/common';
import { History } from '../history/history.ts';
import { JobTallies } from '../history/job-tallies.ts';
import { HOUR } from '../history/steps.ts';
import { reclaimedBytesOf, summaryOf, type Tally } from '../history/tally.ts';

const MOST_NEEDING_ATTENTION = 10;

type TableTotals = Omit<Overview['tables'], 'byHealth'> & Record<Health, number>;

@Injectable()
export class OverviewService {
  constructor(
    private readonly store: Store,
    private readonly history: History,
    private readonly tallies: JobTallies,
  ) {}

  async get({ hours }: OverviewQuery): Promise<Overview> {
    const since = new Date(Date.now() - hours * HOUR);
    const [{ tables, attention }, trend, ended] = await Promise.all([
      this.fleet(),
      this.history.ofFleet(hours),
      this.tallies.since(since),
    ]);
    return {
      tables,
      trend,
      jobs: await this.jobs(ended),
      reclaimedBytes: reclaimedBytesOf(ended),
      attention,
    };
  }

  /** One scan gives both the totals and the tables that most need attention. */
  private async fleet(): Promise<Pick<Overview, 'tables' | 'attention'>> {
    const [{ healthy, observed, warning, critical, worst, ...totals }] = await this.store.db.$queryRaw<
      [TableTotals & { worst: Overview['attention'] }]
    >`
      WITH fleet AS MATERIALIZED (
        SELECT id, name, health, "missesObjective", "observationError" IS NOT NULL AS "isUnreadable", paused, bytes,
          "logBytes", "smallFiles"
        FROM tables
      ), worst AS (
        SELECT id, name, health, "missesObjective", "logBytes" FROM fleet
        WHERE health IN ('warning', 'critical') OR "missesObjective"
        ORDER BY health DESC, "missesObjective" DESC, "logBytes" DESC, name LIMIT ${MOST_NEEDING_ATTENTION})
      SELECT count(*)::int AS total,
        count(*) FILTER (WHERE health = 'healthy')::int AS healthy,
        count(*) FILTER (WHERE health = 'observed')::int AS observed,
        count(*) FILTER (WHERE health = 'warning')::int AS warning,
        count(*) FILTER (WHERE health = 'critical')::int AS critical,
        count(*) FILTER (WHERE "missesObjective")::int AS "missingObjective",
        count(*) FILTER (WHERE "isUnreadable")::int AS unreadable,
        count(*) FILTER (WHERE paused)::int AS paused,
        coalesce(sum(bytes), 0) AS bytes, coalesce(sum("logBytes"), 0) AS "logBytes",
        coalesce(sum("smallFiles"), 0)::float8 AS "smallFiles",
        (SELECT coalesce(json_agg(
            json_build_object('table', json_build_object('id', id, 'name', worst.name, 'owner', owner),
              'health', worst.health, 'missesObjective', worst."missesObjective", 'finding', findings -> 0)
            ORDER BY worst.health DESC, worst."missesObjective" DESC, worst."logBytes" DESC, worst.name), '[]')
          FROM worst JOIN tables USING (id)) AS worst
      FROM fleet`;
    return {
      tables: { ...totals, byHealth: { healthy, observed, warning, critical } },
      attention: worst.map((each) => ({ ...each, finding: findingSchema.nullable().parse(each.finding) })),
    };
  }

  private async jobs(ended: Tally): Promise<Overview['jobs']> {
    const { job } = this.store.db;
    const [queued, running] = await Promise.all([
      job.count({ where: { state: 'queued', dryRun: false } }),
      job.count({ where: { state: 'running', dryRun: false } }),
    ]);
    return { ...summaryOf(ended), queued, running };
  }
}
