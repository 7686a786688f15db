import type { Logger } from '@laketender/common/log';
import { createPostgresBackend, Queue, runMigrations, Worker, type Job as Message } from 'bullmq';
import { LRUCache } from 'lru-cache';
import type { Database } from '../connection/database.ts';
import type { RedisConnection } from '../connection/redis-connection.ts';
import { specOf } from './kinds.ts';
import type { DueTask, TaskRef } from './lease-repository.ts';

/** Each worker has a queue of its own, so the queues that a process has written to would grow without limit. */
const MAX_PRODUCERS = 500;
/** Nothing reads BullMQ's stream of events. */
const PRODUCER_OPTIONS = { streams: { events: { maxLen: 10 } } };
/** How long an idle consumer of the embedded database waits to be notified, before it asks again. */
const EMBEDDED_IDLE_SECONDS = 120;

type Producer = Pick<Queue, 'close' | 'obliterate'> & {
  addBulk(...messages: Parameters<Queue['addBulk']>): Promise<unknown>;
};

export interface Consumer {
  /** Takes no further message, and waits for the messages that are being handled. */
  close(): Promise<void>;
}

/**
 * BullMQ's queues, on Redis or in the embedded database. They deliver each task to one process that has a free slot,
 * at its time and by its priority. Losing them loses no task.
 */
export class Queues {
  private readonly producers = new LRUCache<string, Producer>({
    max: MAX_PRODUCERS,
    dispose: (producer) => void producer.close().catch((error: Error) => this.report(error)),
  });

  private constructor(
    private readonly database: Database,
    private readonly redis: RedisConnection | undefined,
    private readonly log: Logger,
  ) {}

  static async connect(database: Database, redis: RedisConnection | undefined, log: Logger): Promise<Queues> {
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

  /** Queues a message for each of these tasks that has none waiting. */
  async send(tasks: DueTask[]): Promise<void> {
    const queueOf = ({ kind, target }: TaskRef): string | null => specOf(kind).queue(target);
    const names = [...new Set(tasks.map(queueOf))].filter((name) => name !== null);
    const sent = names.map((name) =>
      this.producerFor(name).addBulk(tasks.filter((task) => queueOf(task) === name).map(messageOf)),
    );
    await this.inTime(Promise.all(sent));
  }

  async consume(
    name: string,
    concurrency: number,
    handle: (task: TaskRef) => Promise<void>,
  ): Promise<Consumer> {
    const process = ({ data }: Message<TaskRef>): Promise<void> => handle(data);
    // A BullMQ worker that runs before it is ready spins forever if its first connection fails.
    const options = { concurrency, autorun: false, runRetryDelay: 1000 };
    const worker = this.redis
      ? new Worker(queueName(name), process, { ...this.redis.queueOptions, ...options })
      : new Worker(
          queueName(name),
          process,
          { connection: this.database.queuePool, drainDelay: EMBEDDED_IDLE_SECONDS, ...options },
          createPostgresBackend,
        );
    worker.on('error', (error) => this.report(error));
    worker.on('failed', (_message, error) => this.report(error));
    await this.inTime(worker.waitUntilReady()).catch(async (error: unknown) => {
      await worker.close(true);
      throw error;
    });
    worker.run().catch((error: Error) => this.report(error));
    return { close: async () => worker.close(!(await this.answer())) };
  }

  /** Deletes a queue that will never be used again. */
  async remove(name: string): Promise<void> {
    if (this.connected) await this.inTime(this.producerFor(name).obliterate({ force: true }));
    this.producers.delete(name);
  }

  async close(): Promise<void> {
    await Promise.all([...this.producers.values()].map((producer) => producer.close()));
    this.redis?.close();
  }

  /** Logs an error of a queue, except while Redis is down: every call then fails, and the loss is already logged. */
  report(error: Error): void {
    if (this.connected) this.log.error(`Queue error: ${error.message}`);
  }

  private inTime<T>(call: Promise<T>): Promise<T> {
    return this.redis?.inTime(call) ?? call;
  }

  private producerFor(name: string): Producer {
    const known = this.producers.get(name);
    if (known) return known;
    const queue = this.redis
      ? new Queue(queueName(name), { ...this.redis.queueOptions, ...PRODUCER_OPTIONS })
      : new Queue(
          queueName(name),
          { connection: this.database.queuePool, ...PRODUCER_OPTIONS },
          createPostgresBackend,
        );
    queue.on('error', (error) => this.report(error));
    // A BullMQ queue that failed to start never tries again, so drop it and let the next call make a new one.
    queue.waitUntilReady().catch(() => this.producers.delete(name));
    this.producers.set(name, queue);
    return queue;
  }
}

function messageOf({ dueAt, delayMs, ...task }: DueTask): Parameters<Queue['addBulk']>[0][number] {
  // A message for later must not keep out one for now, nor a message of low priority one of high priority.
  const id = [task.kind, task.subject, task.isBackground, delayMs > 0 ? dueAt.getTime() : 'now'].join('/');
  return {
    name: task.kind,
    data: task,
    opts: {
      deduplication: { id, keepLastIfActive: true },
      ...(delayMs > 0 && { delay: delayMs }),
      ...(task.isBackground && { priority: 1 }),
      removeOnComplete: true,
      removeOnFail: true,
    },
  };
}

function queueName(name: string): string {
  return `laketender-${name}`;
}
