import { Prisma } from '../generated/client.ts';
import { fromNow, NOW } from '../sql/statements.ts';

/** A worker that has not reported for this long leaves its tables to the other observers. */
const SILENCE_MS = 8000;

/** The workers that observe tables, as an SQL subquery. */
export const OBSERVERS = Prisma.sql`(SELECT id, pool FROM workers WHERE NOT draining AND "seenAt" > ${fromNow(-SILENCE_MS)})`;

/** The tables that one observer observes. */
interface Share {
  /** The SQL query for their pools. */
  pools: Prisma.Sql;
  /** The SQL condition that a table of those pools, in the row of `table_schedules` named `schedule`, is among them. */
  isOwn: Prisma.Sql;
}

/**
 * The choice among a pool's workers is by rendezvous hashing. So one worker's cache serves each table, and a worker
 * that comes or goes moves only its own share of the tables.
 */
export function shareOf(workerId: Prisma.Sql): Share {
  return {
    pools: Prisma.sql`SELECT pool FROM ${OBSERVERS} AS worker WHERE id = ${workerId}`,
    isOwn: Prisma.sql`${workerId} = (
      SELECT id FROM ${OBSERVERS} AS worker WHERE worker.pool = schedule.pool
      ORDER BY uuid_hash_extended(schedule."tableId", uuid_hash(worker.id)) LIMIT 1)`,
  };
}

/** The tables of the pools that have no worker, which an API replica observes. The index gives one pool after another. */
export const UNSERVED_SHARE: Share = {
  pools: Prisma.sql`
    WITH RECURSIVE pools (pool) AS (
      SELECT min(pool) FROM table_schedules
      UNION ALL SELECT (SELECT min(pool) FROM table_schedules WHERE pool > pools.pool) FROM pools WHERE pool IS NOT NULL)
    SELECT pool FROM pools WHERE pool IS NOT NULL AND pool NOT IN (SELECT pool FROM ${OBSERVERS} AS worker)`,
  isOwn: Prisma.sql`true`,
};

/**
 * The SQL for when the next observation in a share is due. `IS TRUE` keeps PostgreSQL from looking for the few
 * requested tables among all those of the pool.
 */
export function nextObservationIn({ pools, isOwn }: Share): Prisma.Sql {
  return Prisma.sql`(
    SELECT min(coalesce(
      (SELECT ${NOW} FROM table_schedules AS schedule
        WHERE "isObservationRequested" AND (pool = own.pool) IS TRUE AND ${isOwn} LIMIT 1),
      (SELECT "nextObservationAt" FROM table_schedules AS schedule WHERE pool = own.pool AND ${isOwn}
        ORDER BY "nextObservationAt" LIMIT 1)))
    FROM (${pools}) AS own (pool))`;
}
