import pg from 'pg';
import { startDeadline } from './deadline.ts';
import type { Log } from './log.ts';
import { queryOneAtATime } from './one-at-a-time.ts';
import { OutageError } from './outage.ts';
import { probeOf, PROBE_TIMEOUT_MS } from './probe.ts';

const SERVER_LIMITS = { statementMs: 30_000, connectMs: 10_000, probeMs: PROBE_TIMEOUT_MS };
/** The embedded database has one session, so each call also waits for all that came before it. */
const EMBEDDED_LIMITS = { statementMs: 120_000, connectMs: 120_000, probeMs: 15_000 };

export interface DatabaseOptions {
  url: string;
  isEmbedded: boolean;
  /** The timeout for one statement. */
  timeoutMs: number | undefined;
  log: Log;
}

/** The connections of one process to PostgreSQL. */
export class Database {
  /** The main pool. Each statement on it has a deadline. */
  readonly pool: pg.Pool;
  /**
   * A pool with no statement deadline, for migrations and other statements whose time grows with the data.
   */
  readonly maintenancePool: pg.Pool;
  readonly timeoutMs: number;
  readonly answers: () => Promise<boolean>;
  /** The probe has a connection of its own, so that a busy pool does not look like a lost server. */
  private readonly probePool: pg.Pool;

  constructor(private readonly options: DatabaseOptions) {
    const { statementMs, connectMs, probeMs } = options.isEmbedded ? EMBEDDED_LIMITS : SERVER_LIMITS;
    this.timeoutMs = options.timeoutMs ?? statementMs;
    this.pool = this.openPool(
      { connectionTimeoutMillis: Math.min(connectMs, this.timeoutMs) },
      this.timeoutMs,
    );
    this.maintenancePool = this.openPool({ connectionTimeoutMillis: connectMs });
    this.probePool = this.openPool({ connectionTimeoutMillis: probeMs, max: 1 }, probeMs);
    this.answers = probeOf(() => this.probePool.query('SELECT 1'), probeMs);
  }

  async close(): Promise<void> {
    await Promise.all([this.pool, this.maintenancePool, this.probePool].map((pool) => pool.end()));
  }

  private openPool(config: pg.PoolConfig, statementMs?: number): pg.Pool {
    const { url, log } = this.options;
    const pool = new pg.Pool({ connectionString: url, ...config });
    pool.on('error', (error) => log(`Lost a database connection: ${error.message}`));
    pool.on('connect', (client) => {
      // A connection that is in use reports its loss through its query, and must not crash the process too.
      client.on('error', () => undefined);
      if (statementMs !== undefined) limitStatements(client, statementMs);
      queryOneAtATime(client);
    });
    return pool;
  }
}

/**
 * Closes the connection of a statement that gets no answer in time, which also rolls its
 * transaction back. pg's own `query_timeout` leaves it open, and the pool would then hand a
 * transaction that never ended to the next caller.
 */
function limitStatements(client: pg.PoolClient, timeoutMs: number): void {
  const query = client.query.bind(client) as (...args: unknown[]) => Promise<unknown>;
  const limited = (...args: unknown[]): unknown => {
    const cancel = startDeadline(timeoutMs, () =>
      client.connection.stream.destroy(
        new OutageError(`PostgreSQL did not answer within ${timeoutMs / 1000} s.`),
      ),
    );
    const callback = args.at(-1);
    if (typeof callback !== 'function') return query(...args).finally(cancel);
    return query(...args.slice(0, -1), (...results: unknown[]) => {
      cancel();
      (callback as (...results: unknown[]) => void)(...results);
    });
  };
  client.query = limited as typeof client.query;
}
