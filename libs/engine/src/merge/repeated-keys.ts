import type { DuckDbSession } from '../duckdb/session.ts';

export interface SplitEvents {
  /** A query for the events whose key has no other event, and which so need no fold. */
  alone: string | null;
  /** A query for the other events. `count` is their number. */
  repeated: string;
  count: number;
}

/** Whether to fold only the repeated keys. For a short log, three more statements cost more than folding every key. */
export function isWorthSplitting(events: number): boolean {
  return events >= 8192;
}

/** Splits a log's events by whether their key repeats. Keys that share a hash count as repeated, which does no harm. */
export async function splitByRepeats(db: DuckDbSession, task: string, events: string): Promise<SplitEvents> {
  await db.run(
    task,
    `CREATE OR REPLACE TEMP TABLE repeats AS
     SELECT hash(key) AS key_hash, count(*) AS n FROM (${events}) GROUP BY key_hash HAVING n > 1`,
  );
  const [[repeats] = []] = await db.run(task, 'SELECT coalesce(sum(n), 0) FROM repeats');
  const joined = (kind: string): string => `FROM (${events}) ${kind} JOIN repeats ON hash(key) = key_hash`;
  return { alone: joined('ANTI'), repeated: joined('SEMI'), count: Number(repeats) };
}
