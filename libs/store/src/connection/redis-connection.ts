import type { Logger } from '@laketender/common/log';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { withDeadline } from './deadline.ts';
import { OutageError } from './outage.ts';
import { probeOf } from './probe.ts';

const DEFAULT_TIMEOUT_MS = 10_000;
const MIN_CONNECT_TIMEOUT_MS = 30_000;
/** The longest time for which one of BullMQ's blocking reads is silent. */
const MAX_BLOCK_MS = 10_000;
const SENTINEL_TIMEOUT_MS = 3000;
/** A cluster runs a script only on keys of one hash slot. The braces put all queues in the same slot. */
const CLUSTER_PREFIX = '{laketender}';

export interface RedisAddress {
  host: string;
  port: number;
}

/** The settings that a Redis URL cannot express. */
export interface RedisSettings {
  /** The timeout for one call. */
  timeoutMs?: number | undefined;
  /** The certificates to trust, as PEM, in place of Node's. */
  ca?: string | undefined;
  /** If sentinels are given, the URL's host is the name under which they know the master. */
  sentinels?: RedisAddress[] | undefined;
  sentinelPassword?: string | undefined;
  /** Cluster nodes to contact, in addition to the URL's host. */
  clusterNodes?: RedisAddress[] | undefined;
}

/** The connection of one process to a single Redis, to the master that Sentinel names, or to a cluster. */
export class RedisConnection {
  /**
   * The options with which BullMQ uses this connection. Outside a cluster, keys have BullMQ's default prefix.
   */
  readonly queueOptions: { connection: Redis | Cluster; prefix?: string };
  readonly answers: () => Promise<boolean>;

  private constructor(
    private readonly client: Redis | Cluster,
    private readonly timeoutMs: number,
  ) {
    const isCluster = client instanceof Cluster;
    this.queueOptions = { connection: client, ...(isCluster && { prefix: CLUSTER_PREFIX }) };
    this.answers = probeOf(async () => {
      if (!this.connected) throw new OutageError('Redis is away.');
      // In a cluster, a PING would go to any node, but only the node that holds the queues matters.
      await (isCluster ? client.exists(CLUSTER_PREFIX) : client.ping());
    });
  }

  static async open(url: string, settings: RedisSettings, log: Logger): Promise<RedisConnection> {
    const timeoutMs = settings.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const client = await connectAny(url, settings, timeoutMs);
    logOutages(client, log);
    return new RedisConnection(client, timeoutMs);
  }

  get connected(): boolean {
    return this.client.status === 'ready';
  }

  /** Gives a call its deadline. ioredis's `commandTimeout` would also cut BullMQ's blocking reads short. */
  inTime<T>(call: Promise<T>): Promise<T> {
    const late = () => new OutageError(`Redis did not answer within ${this.timeoutMs / 1000} s.`);
    return withDeadline(call, this.timeoutMs, late);
  }

  close(): void {
    this.client.disconnect();
  }
}

async function connectAny(url: string, settings: RedisSettings, timeoutMs: number): Promise<Redis | Cluster> {
  const { ca, sentinels, sentinelPassword, clusterNodes = [] } = settings;
  const { protocol, hostname } = new URL(url);
  const tls = protocol === 'rediss:' ? { ca } : undefined;
  const common = {
    // BullMQ's blocking reads need commands that wait through a reconnection.
    maxRetriesPerRequest: null,
    // A silent connection is reopened, which finds the new server after a failover.
    socketTimeout: timeoutMs + MAX_BLOCK_MS,
    ...(tls && { tls }),
  } satisfies RedisOptions;
  const throughSentinels = sentinels && {
    sentinels,
    name: hostname,
    sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
    sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
    failoverDetector: true,
  };
  const connectMs = Math.max(timeoutMs, MIN_CONNECT_TIMEOUT_MS);

  const single = new Redis(url, { ...common, ...throughSentinels, lazyConnect: true });
  if (clusterNodes.length === 0) {
    const info = await start(single, () => single.info('cluster'), connectMs);
    if (!info.includes('cluster_enabled:1')) return single;
  }
  single.disconnect();

  const { host, port, username, password, family } = single.options;
  const cluster = new Cluster([{ host, port }, ...clusterNodes], {
    lazyConnect: true,
    redisOptions: { ...common, username, password, family },
    // By default ioredis replaces a host name with its address, which the node's certificate may not list.
    dnsLookup: (name, found) => found(null, name),
  });
  await start(cluster, () => cluster.exists(CLUSTER_PREFIX), connectMs);
  return cluster;
}

/**
 * Connects, and sends a first command. On failure, throws the reason that ioredis reports only in an event.
 */
async function start<T>(client: Redis | Cluster, ask: () => Promise<T>, timeoutMs: number): Promise<T> {
  let lastError: Error | undefined;
  client.on(
    'error',
    (error: Error & { lastNodeError?: Error }) => (lastError = error.lastNodeError ?? error),
  );
  try {
    const late = () => new Error(`no answer within ${timeoutMs / 1000} s`);
    return await withDeadline(client.connect().then(ask), timeoutMs, late);
  } catch (error) {
    client.disconnect();
    const { message, code } = (lastError ?? error) as NodeJS.ErrnoException;
    throw new Error(`Cannot connect to Redis (REDIS_URL): ${message || code}`, { cause: error });
  }
}

function logOutages(client: Redis | Cluster, log: Logger): void {
  let isLost = false;
  client.on('reconnecting', () => {
    if (!isLost) log.error('Lost Redis. Until it is back, work starts up to two seconds late.');
    isLost = true;
  });
  client.on('ready', () => {
    if (isLost) log.info('Redis is back.');
    isLost = false;
  });
}
