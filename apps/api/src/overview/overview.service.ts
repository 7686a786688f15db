import { findingSchema, type Health, type Overview, type OverviewQuery } from '@laketender/contracts';
import { Store } from '@laketender/store';
import { Injectable } from '@nestjs/common';
import { History } from '../history/history.ts';
import { HOUR } from '../history/steps.ts';

const MOST_NEEDING_ATTENTION = 10;

type JobTotals = Omit<Overview['jobs']['byService'][number], 'service'>;
type TableTotals = Omit<Overview['tables'], 'byHealth'> & Record<Health, number>;

@Injectable()
export class OverviewService {
  constructor(
    private readonly store: Store,
    private readonly history: History,
  ) {}

  async get({ hours }: OverviewQuery): Promise<Overview> {
    const since = new Date(Date.now() - hours * HOUR);
    const [tables, trend, jobs, reclaimedBytes, attention] = await Promise.all([
      this.tables(),
      this.history.ofFleet(hours),
      this.jobs(since),
      this.reclaimedBytes(since),
      this.attention(),
    ]);
    return { tables, trend, jobs, reclaimedBytes, attention };
  }

  private async tables(): Promise<Overview['tables']> {
    const [{ healthy, observed, warning, critical, ...totals }] = await this.store.db.$queryRaw<
      [TableTotals]
    >`
      SELECT count(*)::int AS total,
        count(*) FILTER (WHERE health = 'healthy')::int AS healthy,
        count(*) FILTER (WHERE health = 'observed')::int AS observed,
        count(*) FILTER (WHERE health = 'warning')::int AS warning,
        count(*) FILTER (WHERE health = 'critical')::int AS critical,
        count(*) FILTER (WHERE "missesObjective")::int AS "missingObjective",
        count("observationError")::int AS unreadable,
        count(*) FILTER (WHERE paused)::int AS paused,
        coalesce(sum(bytes), 0) AS bytes, coalesce(sum("logBytes"), 0) AS "logBytes",
        coalesce(sum("smallFiles"), 0)::float8 AS "smallFiles"
      FROM tables`;
    return { ...totals, byHealth: { healthy, observed, warning, critical } };
  }

  private async jobs(since: Date): Promise<Overview['jobs']> {
    const { db } = this.store;
    const [[all, ...byService], queued, running] = await Promise.all([
      // The first row, which has no service, is that of all jobs.
      db.$queryRaw<[JobTotals & { service: null }, ...Overview['jobs']['byService']]>`
        SELECT service,
          count(*) FILTER (WHERE state = 'succeeded')::int AS succeeded,
          count(*) FILTER (WHERE state = 'skipped')::int AS skipped,
          count(*) FILTER (WHERE state = 'failed')::int AS failed,
          count(*) FILTER (WHERE state = 'cancelled')::int AS cancelled,
          percentile_disc(0.5) WITHIN GROUP (ORDER BY ms) AS "medianMs",
          percentile_disc(0.95) WITHIN GROUP (ORDER BY ms) AS "p95Ms"
        FROM (
          SELECT service, state,
            CASE WHEN state = 'succeeded' THEN round(date_part('epoch', "finishedAt" - "startedAt") * 1000) END AS ms
          FROM jobs WHERE "finishedAt" >= ${since} AND NOT "dryRun") AS ended
        GROUP BY ROLLUP (service) ORDER BY service NULLS FIRST`,
      db.job.count({ where: { state: 'queued', dryRun: false } }),
      db.job.count({ where: { state: 'running', dryRun: false } }),
    ]);
    const { succeeded, skipped, failed, cancelled, medianMs, p95Ms } = all;
    return { succeeded, skipped, failed, cancelled, medianMs, p95Ms, queued, running, byService };
  }

  private async reclaimedBytes(since: Date): Promise<number> {
    const [{ bytes }] = await this.store.db.$queryRaw<[{ bytes: number }]>`
      SELECT coalesce(sum((result #>> '{receipt,before,bytes}')::float8), 0) AS bytes
      FROM jobs WHERE "finishedAt" >= ${since} AND service = 'cleaning' AND NOT "dryRun"`;
    return bytes;
  }

  private async attention(): Promise<Overview['attention']> {
    const rows = await this.store.db.table.findMany({
      where: { OR: [{ health: { in: ['warning', 'critical'] } }, { missesObjective: true }] },
      orderBy: [{ health: 'desc' }, { missesObjective: 'desc' }, { logBytes: 'desc' }, { name: 'asc' }],
      select: { id: true, name: true, owner: true, health: true, missesObjective: true, findings: true },
      take: MOST_NEEDING_ATTENTION,
    });
    return rows.map(({ health, missesObjective, findings, ...table }) => ({
      table,
      health,
      missesObjective,
      finding: findingSchema.array().parse(findings)[0] ?? null,
    }));
  }
}
