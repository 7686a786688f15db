import { Prisma } from '../generated/client.ts';
import { fromNow } from '../sql/statements.ts';

/** A worker that has not reported for this long leaves its tables to the other observers. */
const SILENCE_MS = 8000;

/** The workers that observe tables, as an SQL subquery. */
export const OBSERVERS = Prisma.sql`(SELECT id, pool FROM workers WHERE NOT draining AND "seenAt" > ${fromNow(-SILENCE_MS)})`;

/**
 * The SQL condition that a worker observes the table in the row named `schedule`, which has its `tableId` and `pool`.
 *
 * The choice among a pool's workers is by rendezvous hashing. So one worker's cache serves each table, and a worker
 * that comes or goes moves only its own share of the tables.
 */
export function isObservedBy(workerId: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`${workerId} = (
    SELECT id FROM ${OBSERVERS} AS worker WHERE worker.pool = schedule.pool
    ORDER BY uuid_hash_extended(schedule."tableId", uuid_hash(worker.id)) LIMIT 1)`;
}

/** The SQL condition that the pool of that table has no worker, so that an API replica observes it. */
export const IS_UNSERVED = Prisma.sql`schedule.pool NOT IN (SELECT pool FROM ${OBSERVERS} AS worker)`;
