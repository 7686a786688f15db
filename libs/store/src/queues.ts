import { queueMessageSchema } from '@laketender/contracts';
import { createPostgresBackend, Queue, runMigrations, Worker, type Job as Message } from 'bullmq';
import { Redis } from 'ioredis';
import type pg from 'pg';
import type { Log } from './log.ts';

type Producer = Pick<Queue, 'close'> & {
  addBulk(...messages: Parameters<Queue['addBulk']>): Promise<unknown>;
};

export interface Consumer {
  /** Takes no further message, and waits for those in hand. */
  close(): Promise<void>;
}

/** BullMQ queues, one per pool, on Redis or in the database. They only wake workers: losing them loses no job. */
export class Queues {
  private readonly producers = new Map<string, Producer>();

  private constructor(
    private readonly database: pg.Pool,
    private readonly redis: Redis | undefined,
    private readonly log: Log,
  ) {}

  static async connect(database: pg.Pool, redisUrl: string | undefined, log: Log): Promise<Queues> {
    if (redisUrl !== undefined) return new Queues(database, await connectRedis(redisUrl, log), log);
    const client = await database.connect();
    await runMigrations(client).finally(() => client.release());
    return new Queues(database, undefined, log);
  }

  get connected(): boolean {
    return this.redis === undefined || this.redis.status === 'ready';
  }

  /** Tells a pool's workers of jobs. An attempt that is already in the queue is not added again. */
  async announce(pool: string, jobs: { id: string; attempts: number }[]): Promise<void> {
    await this.producerFor(pool).addBulk(
      jobs.map(({ id, attempts }) => ({
        name: 'job',
        data: { jobId: id },
        opts: { jobId: `${id}-${attempts}`, removeOnComplete: true, removeOnFail: true },
      })),
    );
  }

  async consume(
    pool: string,
    concurrency: number,
    handle: (jobId: string) => Promise<void>,
  ): Promise<Consumer> {
    const process = (message: Message) => handle(queueMessageSchema.parse(message.data).jobId);
    // A worker that runs before it is ready spins for ever if its first connection fails.
    const options = { concurrency, autorun: false, runRetryDelay: 1000 };
    const worker = this.redis
      ? new Worker(queueName(pool), process, { connection: this.redis, ...options })
      : new Worker(
          queueName(pool),
          process,
          { connection: this.database, ...options },
          createPostgresBackend,
        );
    worker.on('error', (error) => this.report(error));
    worker.on('failed', (_message, error) => this.report(error));
    await worker.waitUntilReady();
    worker.run().catch((error: Error) => this.report(error));
    return { close: () => worker.close(!this.connected) };
  }

  async close(): Promise<void> {
    await Promise.all([...this.producers.values()].map((producer) => producer.close()));
    this.redis?.disconnect();
  }

  private producerFor(pool: string): Producer {
    const known = this.producers.get(pool);
    if (known) return known;
    const queue = this.redis
      ? new Queue(queueName(pool), { connection: this.redis })
      : new Queue(queueName(pool), { connection: this.database }, createPostgresBackend);
    queue.on('error', (error) => this.report(error));
    this.producers.set(pool, queue);
    return queue;
  }

  /** While Redis is away every reconnection fails anew, and the loss has been logged once already. */
  private report(error: Error): void {
    if (this.connected) this.log(`Queue error: ${error.message}`);
  }
}

function queueName(pool: string): string {
  return `laketender-${pool}`;
}

async function connectRedis(url: string, log: Log): Promise<Redis> {
  // BullMQ's blocking reads need commands that wait through a reconnection.
  const redis = new Redis(url, { lazyConnect: true, maxRetriesPerRequest: null });
  let lastError: NodeJS.ErrnoException | undefined;
  redis.on('error', (error: Error) => (lastError = error));
  await redis.connect().catch((closed: NodeJS.ErrnoException) => {
    redis.disconnect();
    const cause = lastError ?? closed;
    throw new Error(`Cannot connect to Redis (REDIS_URL): ${cause.message || cause.code}`, { cause });
  });

  const reportLoss = () => log('Lost Redis. Jobs are kept, and start when it is back.');
  redis.once('reconnecting', reportLoss);
  redis.on('ready', () => {
    log('Redis is back.');
    redis.once('reconnecting', reportLoss);
  });
  return redis;
}
