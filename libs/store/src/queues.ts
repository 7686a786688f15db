import { queueMessageSchema } from '@laketender/contracts/work';
import { createPostgresBackend, Queue, runMigrations, Worker, type Job as Message } from 'bullmq';
import type { Database } from './database.ts';
import type { Log } from './log.ts';
import { OutageError } from './outage.ts';
import type { RedisConnection } from './redis-connection.ts';

type Producer = Pick<Queue, 'close'> & {
  addBulk(...messages: Parameters<Queue['addBulk']>): Promise<unknown>;
};

export interface Consumer {
  /** Takes no further message, and waits for the messages that are being handled. */
  close(): Promise<void>;
}

/**
 * BullMQ queues, one per pool, on Redis or in the database. They only wake workers: losing them loses no job.
 */
export class Queues {
  private readonly producers = new Map<string, Producer>();

  private constructor(
    private readonly database: Database,
    private readonly redis: RedisConnection | undefined,
    private readonly log: Log,
  ) {}

  static async connect(database: Database, redis: RedisConnection | undefined, log: Log): Promise<Queues> {
    if (redis) return new Queues(database, redis, log);
    const client = await database.maintenancePool.connect();
    await runMigrations(client).finally(() => client.release());
    return new Queues(database, undefined, log);
  }

  get connected(): boolean {
    return this.redis?.connected ?? true;
  }

  /** Whether Redis answers. It sends a request, since a Redis that hangs still counts as connected. */
  async answer(): Promise<boolean> {
    return this.redis?.answers() ?? true;
  }

  /** Tells a pool's workers of jobs. An attempt that is already in the queue is not added again. */
  async announce(pool: string, jobs: { id: string; attempts: number }[]): Promise<void> {
    const added = this.producerFor(pool).addBulk(
      jobs.map(({ id, attempts }) => ({
        name: 'job',
        data: { jobId: id },
        opts: { jobId: `${id}-${attempts}`, removeOnComplete: true, removeOnFail: true },
      })),
    );
    if (!this.redis) return void (await added);
    await this.redis.inTime(added).catch((cause: Error) => {
      if (cause instanceof OutageError) throw cause;
      this.report(cause);
      throw new OutageError("Redis did not take the message. The server's log says why.", { cause });
    });
  }

  async consume(
    pool: string,
    concurrency: number,
    handle: (jobId: string) => Promise<void>,
  ): Promise<Consumer> {
    const process = (message: Message) => handle(queueMessageSchema.parse(message.data).jobId);
    // A BullMQ worker that runs before it is ready spins forever if its first connection fails.
    const options = { concurrency, autorun: false, runRetryDelay: 1000 };
    const worker = this.redis
      ? new Worker(queueName(pool), process, { ...this.redis.queueOptions, ...options })
      : new Worker(
          queueName(pool),
          process,
          { connection: this.database.pool, ...options },
          createPostgresBackend,
        );
    worker.on('error', (error) => this.report(error));
    worker.on('failed', (_message, error) => this.report(error));
    const ready = worker.waitUntilReady();
    await (this.redis?.inTime(ready) ?? ready).catch(async (error: unknown) => {
      await worker.close(true);
      throw error;
    });
    worker.run().catch((error: Error) => this.report(error));
    return { close: async () => worker.close(!(await this.answer())) };
  }

  async close(): Promise<void> {
    await Promise.all([...this.producers.values()].map((producer) => producer.close()));
    this.redis?.close();
  }

  private producerFor(pool: string): Producer {
    const known = this.producers.get(pool);
    if (known) return known;
    const queue = this.redis
      ? new Queue(queueName(pool), this.redis.queueOptions)
      : new Queue(queueName(pool), { connection: this.database.pool }, createPostgresBackend);
    queue.on('error', (error) => this.report(error));
    // A BullMQ queue that failed to start never tries again, so drop it and let the next call make a new one.
    queue.waitUntilReady().catch(() => this.producers.delete(pool));
    this.producers.set(pool, queue);
    return queue;
  }

  /**
   * Logs a queue error, except while Redis is down: every reconnection then fails, and the loss
   * is already logged.
   */
  private report(error: Error): void {
    if (this.connected) this.log(`Queue error: ${error.message}`, { level: 'error' });
  }
}

function queueName(pool: string): string {
  return `laketender-${pool}`;
}
