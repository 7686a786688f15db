import type { Logger } from '@laketender/common/log';
import pg from 'pg';
import { clientWithDeadline } from './deadline-client.ts';
import { PROBE_TIMEOUT_MS, probeOf } from './probe.ts';

const SERVER_LIMITS = { statementMs: 30_000, connectMs: 10_000, probeMs: PROBE_TIMEOUT_MS };
/** The embedded database has one session, so each call also waits for all that came before it. */
const EMBEDDED_LIMITS = { statementMs: 120_000, connectMs: 120_000, probeMs: 15_000 };

/** Longer than the pause between periodic tasks, so that an idle process does not keep reconnecting. */
const IDLE_CONNECTION_MS = 120_000;

/**
 * PostgreSQL overestimates our statements. It would spend seconds compiling the search for due tasks, and start
 * parallel workers to scan all tables for a few hundred that an index finds in milliseconds.
 */
const SESSION_SETTINGS = 'SET jit = off; SET max_parallel_workers_per_gather = 0';

export interface DatabaseOptions {
  url: string;
  isEmbedded: boolean;
  /** The timeout for one statement. */
  timeoutMs: number | undefined;
  log: Logger;
}

/** The connections of one process to PostgreSQL. */
export class Database {
  /** The main pool. Each statement on it has a deadline. */
  readonly pool: pg.Pool;
  /**
   * A pool with no statement deadline, for migrations and other statements whose time grows with the data.
   */
  readonly maintenancePool: pg.Pool;
  /** For the embedded queues. Each of their consumers keeps a connection to itself. */
  readonly queuePool: pg.Pool;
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
    this.queuePool = this.openPool({ connectionTimeoutMillis: connectMs, max: 32 }, this.timeoutMs);
    // Each queue and each consumer listens for the pool's errors.
    this.queuePool.setMaxListeners(0);
    this.probePool = this.openPool({ connectionTimeoutMillis: probeMs, max: 1 }, probeMs);
    this.answers = probeOf(() => this.probePool.query('SELECT 1'), probeMs);
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.pool, this.maintenancePool, this.queuePool, this.probePool].map((pool) => pool.end()),
    );
  }

  private openPool(config: pg.PoolConfig, statementMs?: number): pg.Pool {
    const { url, log } = this.options;
    const pool = new pg.Pool({
      connectionString: url,
      idleTimeoutMillis: IDLE_CONNECTION_MS,
      // eslint-disable-next-line @typescript-eslint/no-misused-promises -- pg awaits it, though its types do not say so.
      onConnect: (client) => client.query(SESSION_SETTINGS),
      ...config,
      ...(statementMs !== undefined && { Client: clientWithDeadline(statementMs) }),
    });
    pool.on('error', (error) => log.warn(`Lost a database connection: ${error.message}`));
    pool.on('connect', (client) => {
      // A connection that is in use reports its loss through its query, and must not crash the process too.
      client.on('error', () => undefined);
    });
    return pool;
  }
}
