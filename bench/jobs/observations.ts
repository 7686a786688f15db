import { setTimeout as sleep } from 'node:timers/promises';
import type { Table } from '@laketender/contracts/tables';
import pg from 'pg';
import { onTestFinished } from 'vitest';

const POLL_MS = 5;

/** Tells when the observer has stored an observation. It asks the database, since asking the API would slow the observer down. */
export class Observations {
  private constructor(private readonly database: pg.Client) {}

  /** For the current test. */
  static async in(databaseUrl: string | undefined): Promise<Observations> {
    const database = new pg.Client(databaseUrl);
    await database.connect();
    onTestFinished(() => database.end());
    return new Observations(database);
  }

  /** Waits for the first observation after registration, which runs the doctor's cheap rules in full. */
  first({ id, observedAt }: Table): Promise<number> {
    return this.after(id, Date.parse(observedAt));
  }

  /** Waits for an observation that began after this time, and says when it did. */
  after(id: string, timeMs: number): Promise<number> {
    return this.until(id, `"observedAt" > to_timestamp($2 / 1000.0) AT TIME ZONE 'UTC'`, timeMs);
  }

  /** Waits for the observation that finds an instant, and says when it began. */
  finding(id: string, instant: string): Promise<number> {
    return this.until(id, `summary ->> 'lastInstant' = $2`, instant);
  }

  private async until(id: string, condition: string, value: string | number): Promise<number> {
    const text = `
      SELECT (extract(epoch FROM "observedAt") * 1000)::float8 AS "startMs", error
      FROM table_observations WHERE "tableId" = $1 AND (${condition} OR error IS NOT NULL)`;
    for (; ; await sleep(POLL_MS)) {
      const [row] = (await this.database.query<{ startMs: number; error: string | null }>(text, [id, value]))
        .rows;
      if (row?.error) throw new Error(row.error);
      if (row) return row.startMs;
    }
  }
}
