import { PrismaPg } from '@prisma/adapter-pg';
import { databaseNow } from './clock.ts';
import { Database } from './database.ts';
import { DerivationRepository } from './derivation-repository.ts';
import { Keyring } from './encryption/keyring.ts';
import { purgeReplacedValues } from './encryption/purge.ts';
import { StoredSecrets } from './encryption/stored-secrets.ts';
import { Examinations } from './examinations.ts';
import { PrismaClient } from './generated/client.ts';
import { IngestionRepository } from './ingestion-repository.ts';
import { JobRepository } from './job-repository.ts';
import { JobLogs } from './job-logs.ts';
import type { Log } from './log.ts';
import { MaskRepository } from './mask-repository.ts';
import { migrate } from './migrations.ts';
import { QueryRepository } from './query-repository.ts';
import { Queues } from './queues.ts';
import { RedisConnection, type RedisSettings } from './redis-connection.ts';

export interface StoreOptions {
  databaseUrl: string;
  /** The timeout for one statement, other than a migration's. */
  databaseTimeoutMs?: number | undefined;
  /** Without Redis, the queues live in the embedded database, whose search path has BullMQ's schema. */
  redisUrl?: string;
  redisSettings?: RedisSettings;
  /** The first key encrypts, and any of the keys can decrypt. */
  secretKeys?: readonly string[];
  migrationsFolder: string;
  log: Log;
}

/** The database and the queues of one process. */
export class Store {
  readonly db: PrismaClient;
  readonly jobs: JobRepository;
  readonly logs: JobLogs;
  readonly queries: QueryRepository;
  readonly examinations: Examinations;
  readonly ingestions: IngestionRepository;
  readonly derivations: DerivationRepository;
  readonly masks: MaskRepository;
  readonly secrets: StoredSecrets;

  private constructor(
    private readonly database: Database,
    readonly queues: Queues,
    private readonly isEmbedded: boolean,
    keyring: Keyring,
    log: Log,
  ) {
    const transactionOptions = { maxWait: database.timeoutMs, timeout: database.timeoutMs };
    this.db = new PrismaClient({ adapter: new PrismaPg(database.pool), transactionOptions });
    this.jobs = new JobRepository(this.db, queues, log);
    this.logs = new JobLogs(this.db);
    this.queries = new QueryRepository(this.db);
    this.examinations = new Examinations(this.db);
    this.ingestions = new IngestionRepository(this.db);
    this.derivations = new DerivationRepository(this.db);
    this.masks = new MaskRepository(this.db);
    this.secrets = new StoredSecrets(this.db, keyring);
  }

  /** Connects, and brings the database's schema up to date. */
  static async open(options: StoreOptions): Promise<Store> {
    const { databaseUrl, databaseTimeoutMs, redisUrl, redisSettings = {}, migrationsFolder, log } = options;
    const isEmbedded = redisUrl === undefined;
    const database = new Database({ url: databaseUrl, isEmbedded, timeoutMs: databaseTimeoutMs, log });
    try {
      await migrate(database.maintenancePool, migrationsFolder);
      const redis = isEmbedded ? undefined : await RedisConnection.open(redisUrl, redisSettings, log);
      const queues = await Queues.connect(database, redis, log);
      return new Store(database, queues, isEmbedded, new Keyring(options.secretKeys), log);
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  now(): Promise<Date> {
    return databaseNow(this.db);
  }

  purgeReplacedValues(): Promise<void> {
    return purgeReplacedValues(this.database.maintenancePool, this.isEmbedded);
  }

  /** Names the servers that do not answer within seconds. */
  async unreachable(): Promise<string[]> {
    const [hasDatabase, hasQueues] = await Promise.all([this.database.answers(), this.queues.answer()]);
    return [...(hasDatabase ? [] : ['PostgreSQL']), ...(hasQueues ? [] : ['Redis'])];
  }

  async close(): Promise<void> {
    await this.queues.close();
    await this.db.$disconnect();
    await this.database.close();
  }
}
