import type { Logger } from '@laketender/common/log';
import { PrismaPg } from '@prisma/adapter-pg';
import { Database } from './connection/database.ts';
import { migrate } from './connection/migrations.ts';
import { RedisConnection, type RedisSettings } from './connection/redis-connection.ts';
import { Keyring } from './encryption/keyring.ts';
import { purgeReplacedValues } from './encryption/purge.ts';
import { StorageSettingsCache } from './storage-settings-cache.ts';
import { StoredSecrets } from './encryption/stored-secrets.ts';
import { PrismaClient } from './generated/client.ts';
import { Repositories } from './repositories.ts';
import type { WorkerRepository } from './repositories/worker-repository.ts';
import { Announcer } from './tasks/announcer.ts';
import { TASK_KINDS, type Announce } from './tasks/kinds.ts';
import { LeaseRepository } from './tasks/lease-repository.ts';
import { Queues } from './tasks/queues.ts';
import { inRounds, type TaskHandler } from './tasks/task.ts';
import { TaskRunner } from './tasks/task-runner.ts';

const SWEEP_EVERY_MS = 2000;
/** The embedded queues lose no message, and the one process that uses them announces all that it changes. */
const EMBEDDED_SWEEP_EVERY_MS = 30_000;
const RECOVERY_PAUSE_MS = 200;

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
  log: Logger;
}

interface Parts {
  database: Database;
  client: PrismaClient;
  queues: Queues;
  leases: LeaseRepository;
  announcer: Announcer;
  isEmbedded: boolean;
  log: Logger;
}

/** The database and the queues of one process. */
export class Store extends Repositories {
  readonly secrets: StoredSecrets;
  readonly storageSettings: StorageSettingsCache;

  private constructor(
    private readonly parts: Parts,
    keyring: Keyring,
  ) {
    super(parts.client, parts.announcer.announce);
    this.secrets = new StoredSecrets(parts.client, keyring);
    this.storageSettings = new StorageSettingsCache(this.storages, keyring);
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
      const transactionOptions = { maxWait: database.timeoutMs, timeout: database.timeoutMs };
      const client = new PrismaClient({ adapter: new PrismaPg(database.pool), transactionOptions });
      const leases = new LeaseRepository(client);
      const announcer = new Announcer(
        leases,
        queues,
        isEmbedded ? EMBEDDED_SWEEP_EVERY_MS : SWEEP_EVERY_MS,
        log,
      );
      const parts = { database, client, queues, leases, announcer, isEmbedded, log };
      return new Store(parts, new Keyring(options.secretKeys));
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  /** Runs `work` in one transaction. The tasks that it announces are sent once it has committed. */
  async transaction<T>(work: (tx: Repositories) => Promise<T>): Promise<T> {
    const announcements: Parameters<Announce>[] = [];
    const result = await this.parts.client.$transaction((tx) =>
      work(new Repositories(tx, (...announcement) => announcements.push(announcement))),
    );
    for (const announcement of announcements) this.announce(...announcement);
    return result;
  }

  /** Returns a runner of these handlers' tasks. Every runner also recovers what dead processes have left. */
  runnerOf(handlers: TaskHandler[]): TaskRunner {
    const { leases, queues, announcer, log } = this.parts;
    const recovery = inRounds('recovery', RECOVERY_PAUSE_MS, async () => {
      await leases.endExpired();
      await this.recoverAbandoned();
    });
    const context = { leases, queues, log, announce: this.announce, sweepEveryMs: announcer.horizonMs };
    return new TaskRunner([...handlers, recovery], context);
  }

  /** Ends every lease without waiting for it to expire. Call it only when no other process can be running. */
  async recoverAll(): Promise<void> {
    await this.parts.leases.endAll();
    await this.removeWorkers('all');
    await this.recoverAbandoned();
  }

  /** Deletes workers' rows, and the queues that were theirs alone. */
  async removeWorkers(which: Parameters<WorkerRepository['remove']>[0]): Promise<void> {
    const { queues } = this.parts;
    for (const id of await this.workers.remove(which))
      await queues.remove(TASK_KINDS.observation.queue(id)).catch((error: Error) => queues.report(error));
  }

  purgeReplacedValues(): Promise<void> {
    return purgeReplacedValues(this.parts.database.maintenancePool, this.parts.isEmbedded);
  }

  /** Names the servers that do not answer within seconds. */
  async unreachable(): Promise<string[]> {
    const [hasDatabase, hasQueues] = await Promise.all([
      this.parts.database.answers(),
      this.parts.queues.answer(),
    ]);
    return [...(hasDatabase ? [] : ['PostgreSQL']), ...(hasQueues ? [] : ['Redis'])];
  }

  async close(): Promise<void> {
    const { announcer, queues, client, database } = this.parts;
    await announcer.close();
    await queues.close();
    await client.$disconnect();
    await database.close();
  }

  private async recoverAbandoned(): Promise<void> {
    await this.jobs.recoverAbandoned();
    await this.queries.failAbandoned();
  }
}
