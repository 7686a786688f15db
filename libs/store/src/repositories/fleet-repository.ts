import { HOUR } from '@laketender/common/durations';
import { findingSchema, type Health } from '@laketender/contracts/decisions';
import type { Overview } from '@laketender/contracts/overview';
import type { Pool } from '@laketender/contracts/pools';
import { databaseNow } from '../sql/statements.ts';
import { isOfTableOwnedBy, isOwnedBy, tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository } from './repository.ts';
import { TotalRepository } from './total-repository.ts';

type PoolLoad = Omit<Pool, 'name' | 'slots' | 'workers'>;

/** Totals over all tables, or over some teams' tables. */
export class FleetRepository extends Repository {
  private readonly allTotals = new TotalRepository(this.db, this.announce);

  async totals(teams: TeamScope): Promise<Overview['tables']> {
    const { sum, byKey } = await this.allTotals.of(
      ['tables', 'table_schedules', 'table_observations'],
      teams,
    );
    const count = (health: Health): number => byKey('health').get(health) ?? 0;
    return {
      total: sum('health'),
      byHealth: {
        healthy: count('healthy'),
        observed: count('observed'),
        warning: count('warning'),
        critical: count('critical'),
      },
      missingObjective: sum('missingObjective'),
      unreadable: sum('unreadable'),
      paused: sum('paused'),
      bytes: sum('bytes'),
      logBytes: sum('logBytes'),
      smallFiles: sum('smallFiles'),
    };
  }

  /** The tables in the worst state, each with its first finding. A missed objective is always a finding. */
  async needingAttention(teams: TeamScope, limit: number): Promise<Overview['attention']> {
    const worst = await this.db.$queryRaw<Overview['attention']>`
      SELECT json_build_object('id', id, 'name', tables.name, 'owner', owner) AS table, health::text, "missesObjective",
        findings -> 0 AS finding
      FROM table_schedules AS schedule JOIN tables ON id = "tableId" WHERE health >= 'warning' AND ${isOwnedBy(teams)}
      ORDER BY schedule.health DESC, "missesObjective" DESC, "logBytes" DESC, schedule.name LIMIT ${limit}`;
    return worst.map((each) => ({ ...each, finding: findingSchema.nullable().parse(each.finding) }));
  }

  /** Counts the jobs in a state, without dry runs. */
  countJobs(state: 'queued' | 'running', teams: TeamScope): Promise<number> {
    return this.db.job.count({ where: { state, dryRun: false, table: tablesOf(teams) } });
  }

  /**
   * The load of each pool that a table, an unfinished job or `extra` names, in name order. The mean wait is
   * of the last hour's jobs.
   */
  async poolLoads(teams: TeamScope, extra: string[]): Promise<Map<string, PoolLoad>> {
    const { db } = this;
    const now = await databaseNow(db);
    const table = tablesOf(teams);
    const [{ byKey }, jobs, waits] = await Promise.all([
      this.allTotals.of(['table_schedules'], teams),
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
    const tables = byKey('pool');
    const waiting = byKey('waiting');
    const loadOf = (name: string): PoolLoad => {
      const isOwn = ({ pool }: { pool: string }): boolean => pool === name;
      const queued = jobs.find((group) => isOwn(group) && group.state === 'queued');
      const running = jobs.find((group) => isOwn(group) && group.state === 'running');
      return {
        tables: tables.get(name) ?? 0,
        running: running?._count ?? 0,
        queued: queued?._count ?? 0,
        inLine: waiting.get(name) ?? 0,
        oldestQueuedAt: queued?._min.createdAt?.toISOString() ?? null,
        meanWaitMs: waits.find(isOwn)?.ms ?? null,
      };
    };
    const names = [...new Set([...extra, ...tables.keys(), ...jobs.map(({ pool }) => pool)])].sort();
    return new Map(names.map((name) => [name, loadOf(name)]));
  }
}
