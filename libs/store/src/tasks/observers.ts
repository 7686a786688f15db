import { Prisma } from '../generated/client.ts';
import { fromNow } from '../sql.ts';

/** A worker that has not reported for this long leaves its tables to the other observers. */
const SILENCE_MS = 8000;

/** The workers that observe tables, as an SQL subquery. */
export const OBSERVERS = Prisma.sql`(SELECT id, pool FROM workers WHERE NOT draining AND "seenAt" > ${fromNow(-SILENCE_MS)})`;

/**
 * The SQL for the id of the worker that observes the table in this row of `table_schedules`. It is '' if the table's
 * pool has no worker, and an API replica then observes the table.
 *
 * The choice is by rendezvous hashing. So one worker's cache serves each table, and a worker that comes or goes moves
 * only its own share of the tables.
 */
export function observerOf(row: string): Prisma.Sql {
  const schedule = Prisma.raw(row);
  return Prisma.sql`coalesce((
    SELECT id::text FROM ${OBSERVERS} AS worker WHERE worker.pool = ${schedule}.pool
    ORDER BY uuid_hash_extended(${schedule}."tableId", uuid_hash(worker.id)) LIMIT 1), '')`;
}
