import { Prisma } from './generated/client.ts';

/** The database's client, or that of a transaction. */
export type Db = Prisma.TransactionClient;

/** The database's time in UTC, cut to the precision of a column, which would otherwise round it up. */
export const NOW = Prisma.sql`date_trunc('milliseconds', now() AT TIME ZONE 'UTC')`;

export function fromNow(ms: number): Prisma.Sql {
  return Prisma.sql`(${NOW} + ${ms}::float8 * interval '1 millisecond')`;
}

/** Reads the database's clock. Use it for any time that is set on one machine and compared on another. */
export async function databaseNow(db: Db): Promise<Date> {
  const [{ ms }] = await db.$queryRaw<[{ ms: number }]>`
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms`;
  return new Date(ms);
}
