import type { DuckDbSession } from '../duckdb/session.ts';
import type { Arrivals } from './arrivals.ts';
import { ORDERING_TASK, POSITION_COLUMNS, type PositionFiles } from './position-files.ts';

/**
 * Keeps the position of each key's last upsert and last delete, so that a change that arrives after a newer
 * one is dropped. The position is the one in the source's log, if the events have one. While there are dead
 * letters, it also includes the change's arrival number, and a replay takes the number of its dead letter.
 */
export class ChangeOrder {
  constructor(
    private readonly db: DuckDbSession,
    private readonly files: PositionFiles,
    private readonly arrivals: Arrivals,
  ) {}

  /**
   * Removes the late changes from `events`. If the table has an ordering field, that field decides between
   * two upserts, so a late upsert is only marked.
   */
  async dropLate(hasOrdering: boolean): Promise<void> {
    if (!this.isTracking) return;
    const { firstOffset, hasReplays } = this.arrivals;
    const newer = await this.files.union(
      (lastOffset) =>
        hasReplays || (lastOffset !== null && firstOffset !== undefined && lastOffset > firstOffset),
    );
    const stored = `FROM letters WHERE false ${newer}`;
    await this.loadPositions(stored);
    if (!hasReplays && firstOffset === undefined) return;

    await this.run(`
      CREATE OR REPLACE TEMP TABLE late AS
      SELECT scope, pos, ${hasOrdering} AND kind = 'upsert' AND NOT ${isBehind('delete')} AS is_kept
      FROM (
        SELECT *, ${newestOf('any', 'true')}, ${newestOf('delete', "kind = 'delete'")}
        FROM (FROM positions UNION ALL BY NAME
          SELECT *, -1 AS pos FROM (${stored}) SEMI JOIN positions USING (scope, key) WHERE kind <> 'letter')
        WINDOW earlier AS (PARTITION BY scope, key ORDER BY pos ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      ) WHERE pos >= 0 AND NOT is_amendment AND (${isBehind('any')} OR ${isBehind('delete')});
      DELETE FROM events USING late WHERE NOT is_kept AND events.pos = late.pos AND events.scope = late.scope;
      UPDATE events SET is_late = true FROM late WHERE events.pos = late.pos AND events.scope = late.scope`);
  }

  /** Forgets the positions of the changes that are no longer among `events`. */
  async noteAccepted(): Promise<void> {
    if (this.isTracking)
      await this.run(
        'CREATE OR REPLACE TEMP TABLE positions AS FROM positions SEMI JOIN events USING (scope, pos)',
      );
  }

  /** Writes the batch's positions, and returns the metadata entry that its commit must carry. */
  async save(instant: string): Promise<Record<string, string>> {
    const { hasDeadLetters } = this.arrivals;
    if (!hasDeadLetters) this.files.forgetOldest();
    if (this.isTracking)
      await this.files.append(
        instant,
        `SELECT ${POSITION_COLUMNS} FROM positions UNION ALL FROM letters`,
        hasDeadLetters ? 'true' : 'log_offset IS NOT NULL',
      );
    return this.files.entry;
  }

  private get isTracking(): boolean {
    const { hasDeadLetters, hasReplays, firstOffset } = this.arrivals;
    return hasDeadLetters === true || hasReplays || firstOffset !== undefined;
  }

  /** Creates the tables `letters`, from the batch's dead letters, and `positions`, from its events. */
  private async loadPositions(stored: string): Promise<void> {
    const { query } = this.arrivals;
    const arrivalAt = (number: string): string =>
      `((${this.files.commits}::HUGEINT << 64) + (pos::HUGEINT << 32) + ${number})::DECIMAL(38, 0)`;
    // A dead letter without a recorded arrival counts as earlier than every recorded arrival.
    await this.run(`
      CREATE OR REPLACE TEMP TABLE letters AS
      SELECT 'letter' AS kind, '' AS scope, letter AS key, ${arrivalAt('number')} AS arrival, log_time, log_offset, left_out
      FROM (${query}) WHERE is_rejected;
      CREATE OR REPLACE TEMP TABLE positions AS
      SELECT pos, if(is_delete, 'delete', 'upsert') AS kind, scope, key,
        if(letter IS NULL, ${arrivalAt(String(2 ** 32 - 1))}, coalesce(turn, 0)) AS arrival, log_time, log_offset,
        coalesce(left_out, '') AS left_out, coalesce(is_amendment, false) AS is_amendment
      FROM events LEFT JOIN (FROM (${query}) WHERE NOT is_rejected) USING (pos)
      LEFT JOIN (SELECT key AS letter, max(arrival) AS turn FROM (FROM letters UNION ALL (${stored}))
        WHERE kind = 'letter' GROUP BY ALL) USING (letter)`);
  }

  private run(sql: string): Promise<unknown[][]> {
    return this.db.run(ORDERING_TASK, sql);
  }
}

/**
 * Returns SQL aggregates over a key's earlier changes that pass `filter`: the newest log position, the last
 * arrival, and the last arrival of a change without a log position.
 */
function newestOf(name: string, filter: string): string {
  return `max({log_time: log_time, log_offset: log_offset}) FILTER (log_offset IS NOT NULL AND ${filter}) OVER earlier AS ${name}_log,
    max(arrival) FILTER (${filter}) OVER earlier AS ${name}_arrival,
    max(arrival) FILTER (log_offset IS NULL AND ${filter}) OVER earlier AS ${name}_unlogged_arrival`;
}

/**
 * Returns SQL for whether a change is late. A log starts over after a failover, and a clock can step back. So
 * the log orders two changes only if its offsets and its times agree. Otherwise the order of arrival decides.
 */
function isBehind(name: string): string {
  const isBefore = `log_offset < ${name}_log.log_offset AND log_time <= ${name}_log.log_time`;
  const isAfter = `log_offset > ${name}_log.log_offset AND log_time >= ${name}_log.log_time`;
  return `coalesce(${isBefore} OR arrival < if(${isAfter}, ${name}_unlogged_arrival, ${name}_arrival), false)`;
}
