import type { Job, JobQuery, JobState } from '@laketender/contracts/jobs';
import type { Service } from '@laketender/contracts/services/declarations';
import { toJob } from '../rows/conversions.ts';
import type { JobAttemptRow } from '../rows/models.ts';
import { uuids } from '../sql/statements.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';

const WITH_TABLE = {
  omit: { baseline: true },
  include: { table: { select: { id: true, name: true } } },
} as const;

/** What the scheduler needs to know of a job. */
export interface JobRecord {
  id: string;
  tableId: string;
  service: Service;
  state: JobState;
  reason: string;
  code: string | null;
  finishedAt: Date | null;
  files: number | null;
  bytes: number | null;
  ms: number | null;
}

interface LatestJobsQuery {
  tableIds: string[];
  /** The services that bear on decisions. */
  services: Service[];
  wanted: { id: string; service: Service }[];
  endedSince: Date | null;
  perService: number;
}

/** Reads jobs, for the API and for the scheduler. */
export class JobHistoryRepository extends Repository {
  async find(id: string): Promise<Job | null> {
    const row = await this.db.job.findUnique({ where: { id }, ...WITH_TABLE });
    return row && toJob(row);
  }

  /** Lists jobs, newest first. Version 7 UUIDs sort by their time of creation. */
  async list(
    { table, state, service, dryRun }: Omit<JobQuery, 'cursor' | 'limit'>,
    teams: TeamScope,
    { after, take }: PageRange,
  ): Promise<Job[]> {
    const rows = await this.db.job.findMany({
      where: {
        tableId: table,
        table: tablesOf(teams),
        state: state || undefined,
        service,
        dryRun: dryRun && dryRun === 'true',
        id: { lt: after },
      },
      orderBy: { id: 'desc' },
      take,
      ...WITH_TABLE,
    });
    return rows.map(toJob);
  }

  /** Returns undefined if no job has the id. */
  async tableIdOf(id: string): Promise<string | undefined> {
    return (await this.db.job.findUnique({ where: { id }, select: { tableId: true } }))?.tableId;
  }

  async exists(id: string): Promise<boolean> {
    return (await this.db.job.count({ where: { id } })) > 0;
  }

  async isUnfinished(id: string): Promise<boolean> {
    return (await this.db.job.count({ where: { id, finishedAt: null } })) > 0;
  }

  attemptsOf(jobId: string): Promise<Omit<JobAttemptRow, 'sharedPlan'>[]> {
    return this.db.jobAttempt.findMany({
      where: { jobId },
      orderBy: { number: 'asc' },
      omit: { sharedPlan: true },
    });
  }

  /**
   * Returns the latest jobs of the `wanted` services, and of the service that each of their tables ran last,
   * newest first. For any table in `tableIds`, it also returns the jobs of each service whose job has not
   * ended, or has ended since `endedSince`. Dry runs are left out.
   */
  latest({ tableIds, services, wanted, endedSince, perService }: LatestJobsQuery): Promise<JobRecord[]> {
    return this.db.$queryRaw`
      WITH wanted AS (SELECT * FROM jsonb_to_recordset(${JSON.stringify(wanted)}::jsonb) AS each (id uuid, service text)),
      recent AS MATERIALIZED (
        SELECT "tableId", service, "dryRun" FROM jobs WHERE state IN ('queued', 'running')
        UNION ALL SELECT "tableId", service, "dryRun" FROM jobs WHERE "finishedAt" > ${endedSince}::timestamp),
      pairs AS (
        SELECT id, service FROM wanted
        UNION SELECT "tableId", service FROM recent
          WHERE "tableId" = ANY (${uuids(tableIds)}) AND service = ANY (${services}::text[]) AND NOT "dryRun"
        UNION SELECT t.id, last.service FROM (SELECT DISTINCT id FROM wanted) AS t, LATERAL (
          SELECT service FROM jobs WHERE "tableId" = t.id AND service = ANY (${services}::text[]) AND NOT "dryRun"
          ORDER BY id DESC LIMIT 1) AS last)
      SELECT j.* FROM pairs, LATERAL (
        SELECT id, "tableId", service, state::text, reason, "finishedAt", result ->> 'code' AS code,
          (result #>> '{receipt,before,files}')::float8 AS files,
          (result #>> '{receipt,before,bytes}')::float8 AS bytes,
          (result #>> '{receipt,wallMs}')::float8 AS ms
        FROM jobs WHERE "tableId" = pairs.id AND service = pairs.service AND NOT "dryRun"
        ORDER BY id DESC LIMIT ${perService}
      ) j ORDER BY j.id DESC`;
  }

  /**
   * The bytes that the compactions and clusterings of each table have read since a time, by the table's id.
   */
  async bytesRewrittenSince(ids: string[], since: Date): Promise<Map<string, number>> {
    if (ids.length === 0) return new Map();
    const sums = await this.db.$queryRaw<{ tableId: string; bytes: number | null }[]>`
      SELECT "tableId", sum((result #>> '{receipt,before,bytes}')::float8) AS bytes FROM jobs
      WHERE "tableId" = ANY(${ids}::uuid[]) AND service IN ('compaction', 'clustering') AND "finishedAt" > ${since}
      GROUP BY "tableId"`;
    return new Map(sums.map(({ tableId, bytes }) => [tableId, bytes ?? 0]));
  }
}
