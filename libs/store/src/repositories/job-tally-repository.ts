import { isOfTableOwnedBy } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

/**
 * Sums over jobs that have ended, in a form that can be added and subtracted. A key is a service followed by
 * one of: a state, for a count of jobs; `bytes`, for the bytes that cleans deleted; or a duration in
 * milliseconds, for the number of successful jobs that took that long.
 */
export type Tally = Record<string, number>;

/** The sums over all jobs that ended before `at`. */
export interface RunningTotal {
  at: Date;
  totals: Tally;
}

/** Sums over the jobs that have ended, and their running totals at each full hour. */
export class JobTallyRepository extends Repository {
  /**
   * Sums the jobs that ended in a period. Durations are rounded to two significant digits, which bounds the
   * number of keys.
   */
  async count(from: Date, until: Date | null, teams?: string[]): Promise<Tally> {
    const [{ tally }] = await this.db.$queryRaw<[{ tally: Tally }]>`
      WITH ended AS MATERIALIZED (
        SELECT service, state, greatest(round(date_part('epoch', "finishedAt" - "startedAt") * 1000), 0) AS ms,
          CASE WHEN service = 'cleaning' THEN (result #>> '{receipt,before,bytes}')::float8 END AS bytes
        FROM jobs WHERE "finishedAt" >= ${from} AND "finishedAt" < coalesce(${until}::timestamp, 'infinity')
          AND NOT "dryRun" AND ${isOfTableOwnedBy(teams)}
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

  /** The first or the last running total, of those since `from` or of all. */
  async find(which: 'first' | 'last', from?: Date): Promise<RunningTotal | null> {
    const row = await this.db.jobTally.findFirst({
      where: { at: { gte: from } },
      orderBy: { at: which === 'first' ? 'asc' : 'desc' },
    });
    return row && { at: row.at, totals: row.totals as Tally };
  }

  /** Stores a running total, unless another replica has stored one for that hour. */
  async add(data: RunningTotal): Promise<void> {
    await this.db.jobTally.createMany({ data, skipDuplicates: true });
  }

  async deleteOlderThan(time: Date): Promise<void> {
    await this.db.jobTally.deleteMany({ where: { at: { lt: time } } });
  }

  /** The first time since `from` at which a job ended. */
  async firstEndSince(from: Date): Promise<Date | null> {
    const job = await this.db.job.findFirst({
      where: { finishedAt: { gte: from } },
      orderBy: { finishedAt: 'asc' },
      select: { finishedAt: true },
    });
    return job?.finishedAt ?? null;
  }
}
