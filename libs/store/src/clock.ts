import type { PrismaClient } from './generated/client.ts';

/** As `nextObservationAt` or `nextDecisionAt`, this puts a table first in line. */
export const AT_ONCE = new Date(0);

/** Reads the database's clock. Use it for any time that is set on one machine and compared on another. */
export async function databaseNow(db: PrismaClient): Promise<Date> {
  const [{ ms }] = await db.$queryRaw<[{ ms: number }]>`
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms`;
  return new Date(ms);
}
