import { HOUR } from '@laketender/common/durations';
import { findingSchema, type Health } from '@laketender/contracts/decisions';
import type { JobState } from '@laketender/contracts/jobs';
import type { Overview } from '@laketender/contracts/overview';
import type { Pool } from '@laketender/contracts/pools';
import { databaseNow } from '../sql/statements.ts';
import { isOfTableOwnedBy, isOwnedBy, tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

type TableTotals = Omit<Overview['tables'], 'byHealth'> & Record<Health, number>;

type PoolLoad = Omit<Pool, 'name' | 'slots' | 'workers'>;

/** Totals over all tables, or over some teams' tables. */
export class FleetRepository extends Repository {
  /** Each part of a table's record is totalled by itself, since joining a large fleet's takes longer than that. */
  async totals(teams: TeamScope): Promise<Overview['tables']> {
    const [{ healthy, observed, warning, critical, ...totals }] = await this.db.$queryRaw<[TableTotals]>`
      SELECT * FROM (
        SELECT count(*)::int AS total,
          count(*) FILTER (WHERE health = 'healthy')::int AS healthy,
          count(*) FILTER (WHERE health = 'observed')::int AS observed,
          count(*) FILTER (WHERE health = 'warning')::int AS warning,
          count(*) FILTER (WHERE health = 'critical')::int AS critical,
          count(*) FILTER (WHERE "missesObjective")::int AS "missingObjective"
        FROM table_schedules WHERE ${isOfTableOwnedBy(teams)}
      ) AS schedules, (
        SELECT count(error)::int AS unreadable, coalesce(sum(bytes), 0) AS bytes,
          coalesce(sum("logBytes"), 0) AS "logBytes", coalesce(sum("smallFiles"), 0)::float8 AS "smallFiles"
        FROM table_observations WHERE ${isOfTableOwnedBy(teams)}
      ) AS observations, (
        SELECT count(*)::int AS paused FROM tables WHERE paused AND ${isOwnedBy(teams)}
      ) AS settings`;
    return { ...totals, byHealth: { healthy, observed, warning, critical } };
  }

  /** The tables in the worst state, each with its first finding. */
  async needingAttention(teams: TeamScope, limit: number): Promise<Overview['attention']> {
    const worst = await this.db.$queryRaw<Overview['attention']>`
      WITH worst AS (
        SELECT "tableId", "logBytes" FROM table_schedules AS schedule JOIN table_observations USING ("tableId")
        WHERE (health IN ('warning', 'critical') OR "missesObjective") AND ${isOfTableOwnedBy(teams)}
        ORDER BY health DESC, "missesObjective" DESC, "logBytes" DESC, schedule.name LIMIT ${limit})
      SELECT json_build_object('id', id, 'name', tables.name, 'owner', owner) AS table, health::text, "missesObjective",
        findings -> 0 AS finding
      FROM worst JOIN table_schedules AS schedule USING ("tableId") JOIN tables ON id = "tableId"
      ORDER BY schedule.health DESC, "missesObjective" DESC, "logBytes" DESC, tables.name`;
    return worst.map((each) => ({ ...each, finding: findingSchema.nullable().parse(each.finding) }));
  }

  /** Counts the jobs in a state, without dry runs. */
  countJobs(state: 'queued' | 'running', teams: TeamScope): Promise<number> {
    return this.db.job.count({ where: { state, dryRun: false, table: tablesOf(teams) } });
  }

  /** Counts all jobs on record. A state that no job is in is left out. */
  async jobsByState(): Promise<Map<JobState, number>> {
    const groups = await this.db.job.groupBy({ by: 'state', _count: true });
    return new Map(groups.map(({ state, _count }) => [state, _count]));
  }

  /**
   * The load of each pool that a table, an unfinished job or `extra` names, in name order. The mean wait is
   * of the last hour's jobs.
   */
  async poolLoads(teams: TeamScope, extra: string[]): Promise<Map<string, PoolLoad>> {
    const { db } = this;
    const now = await databaseNow(db);
    const table = tablesOf(teams);
    const [tables, jobs, waits] = await Promise.all([
      db.tableSchedule.groupBy({ by: ['pool'], where: { table }, _count: { _all: true, rank: true } }),
      db.job.groupBy({
        by: ['pool', 'state'],
        where: { state: { in: ['queued', 'running'] }, table },
        _count: true,
        _min: { createdAt: true },
      }),
      db.$queryRaw<{ pool: string; ms: number | null }[]>`
        SELECT pool, avg(extract(epoch FROM "startedAt" - "createdAt") * 1000)::float8 AS ms FROM jobs
        WHERE "finishedAt" > ${new Date(now.getTime() - HOUR)} AND ${isOfTableOwnedBy(teams)}
        GROUP BY pool`,
    ]);
    const loadOf = (name: string): PoolLoad => {
      const isOwn = ({ pool }: { pool: string }): boolean => pool === name;
      const queued = jobs.find((group) => isOwn(group) && group.state === 'queued');
      const running = jobs.find((group) => isOwn(group) && group.state === 'running');
      const counts = tables.find(isOwn)?._count;
      return {
        tables: counts?._all ?? 0,
        running: running?._count ?? 0,
        queued: queued?._count ?? 0,
        inLine: counts?.rank ?? 0,
        oldestQueuedAt: queued?._min.createdAt?.toISOString() ?? null,
        meanWaitMs: waits.find(isOwn)?.ms ?? null,
      };
    };
    const names = [...new Set([...extra, ...[...tables, ...jobs].map(({ pool }) => pool)])].sort();
    return new Map(names.map((name) => [name, loadOf(name)]));
  }
}
