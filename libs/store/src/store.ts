import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { databaseNow } from './clock.ts';
import { DerivationLedger } from './derivation-ledger.ts';
import { Examinations } from './examinations.ts';
import { PrismaClient } from './generated/client.ts';
import { IngestionLedger } from './ingestion-ledger.ts';
import { JobLedger } from './job-ledger.ts';
import { JobLogs } from './job-logs.ts';
import type { Log } from './log.ts';
import { MaskLedger } from './mask-ledger.ts';
import { migrate } from './migrations.ts';
import { queryOneAtATime } from './one-at-a-time.ts';
import { QueryLedger } from './query-ledger.ts';
import { Queues } from './queues.ts';

export interface StoreOptions {
  databaseUrl: string;
  /** Without Redis, the queues live in the embedded database, whose search path has BullMQ's schema. */
  redisUrl?: string;
  migrationsFolder: string;
  log: Log;
}

/** The database and the queues of one process. */
export class Store {
  readonly db: PrismaClient;
  readonly jobs: JobLedger;
  readonly logs: JobLogs;
  readonly queries: QueryLedger;
  readonly examinations: Examinations;
  readonly ingestions: IngestionLedger;
  readonly derivations: DerivationLedger;
  readonly masks: MaskLedger;

  private constructor(
    private readonly pool: pg.Pool,
    readonly queues: Queues,
    log: Log,
  ) {
    this.db = new PrismaClient({ adapter: new PrismaPg(pool) });
    this.jobs = new JobLedger(this.db, queues, log);
    this.logs = new JobLogs(this.db);
    this.queries = new QueryLedger(this.db);
    this.examinations = new Examinations(this.db);
    this.ingestions = new IngestionLedger(this.db);
    this.derivations = new DerivationLedger(this.db);
    this.masks = new MaskLedger(this.db);
  }

  /** Connects, and brings the database's schema up to date. */
  static async open({ databaseUrl, redisUrl, migrationsFolder, log }: StoreOptions): Promise<Store> {
    const pool = new pg.Pool({ connectionString: databaseUrl, connectionTimeoutMillis: 10_000 });
    pool.on('error', (error) => log(`Lost a database connection: ${error.message}`));
    // A connection that is in use reports its loss through its query, and must not crash the process too.
    pool.on('connect', (client) => client.on('error', () => undefined));
    pool.on('connect', queryOneAtATime);
    try {
      await migrate(pool, migrationsFolder);
      return new Store(pool, await Queues.connect(pool, redisUrl, log), log);
    } catch (error) {
      await pool.end();
      throw error;
    }
  }

  now(): Promise<Date> {
    return databaseNow(this.db);
  }

  /** Names the servers that do not answer. */
  async unreachable(): Promise<string[]> {
    const databaseAnswers = await this.pool.query('SELECT 1').then(
      () => true,
      () => false,
    );
    return [...(databaseAnswers ? [] : ['PostgreSQL']), ...(this.queues.connected ? [] : ['Redis'])];
  }

  async close(): Promise<void> {
    await this.queues.close();
    await this.db.$disconnect();
    await this.pool.end();
  }
}
