import { Prisma } from '../generated/client.ts';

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

/**
 * Escapes text for a LIKE pattern. Prisma's `contains`, `startsWith` and case-insensitive `equals` are such
 * patterns.
 */
export function escapeLike(text: string): string {
  return text.replace(/[\\%_]/g, '\\$&');
}

/** An array of UUIDs as one parameter, since Prisma converts each element of an array several times over. */
export function uuids(ids: string[]): Prisma.Sql {
  return Prisma.sql`${`{${ids.join()}}`}::uuid[]`;
}

export function isUniqueViolation(error: unknown): boolean {
  if (!(error instanceof Prisma.PrismaClientKnownRequestError)) return false;
  // A raw statement fails with PostgreSQL's own code.
  return error.code === 'P2002' || (error.code === 'P2010' && error.message.includes('`23505`'));
}

/** Converts a value for a JSON column, where Prisma needs `DbNull` to store SQL's NULL. */
export function nullableJson<T>(value: T | null): T | typeof Prisma.DbNull {
  return value === null ? Prisma.DbNull : value;
}
