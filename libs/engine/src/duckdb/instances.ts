import { existsSync } from 'node:fs';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { duckdb } from './api.ts';
import { javaTextFunction } from './java-text.ts';
import { text } from './sql.ts';

export interface InstanceSettings {
  memoryBytes: number;
  threads: number;
  spillFolder: string;
}

/**
 * Temporary use of one DuckDB instance. Only TEMP tables are dropped when the lease ends, so its holder must
 * create no other tables.
 */
export interface DuckDbLease {
  connection: DuckDBConnection;
  end(): void;
}

const UNWANTED_OPTIMIZERS = [
  // Our queries put the small side of each join on the right, and base rows keep their order only if it stays
  // there.
  'join_order',
  'build_side_probe_side',
  // These optimizers find nothing to save in our queries, and only add to the time of each.
  'join_filter_pushdown',
  'common_subplan',
];
const MAX_SPARES = 2;
/**
 * How much the process may grow during a lease for the instance to be reused. Only closing an instance returns
 * its memory to the system.
 */
const MAX_GROWTH = 48 * 2 ** 20;

/**
 * Idle instances for reuse. Starting and closing one takes 45 ms, which is much of a small job or refresh.
 */
const spares: Promise<DuckDBInstance>[] = [];

/** Starts instances on other threads, for work that is about to need them. */
export function warmUpDuckDb(): void {
  while (spares.length < MAX_SPARES) {
    const instance = newInstance();
    // `acquireDuckDb` replaces an instance that failed to start, and so meets the same failure.
    instance.catch(() => {});
    spares.push(instance);
  }
}

export async function acquireDuckDb(settings: InstanceSettings): Promise<DuckDbLease> {
  const lease = await spares
    .pop()
    ?.then((spare) => openLease(spare, settings))
    .catch(() => undefined);
  return lease ?? openLease(await newInstance(), settings);
}

/**
 * Connects to an instance and applies the settings. This throws for a reused instance that has had a fatal
 * error, or whose tables are kept alive by a stream that was left unread.
 */
async function openLease(instance: DuckDBInstance, settings: InstanceSettings): Promise<DuckDbLease> {
  const { memoryBytes, threads, spillFolder } = settings;
  const rssBefore = process.memoryUsage.rss();
  let connection: DuckDBConnection | undefined;
  const end = (mayStay: boolean): void => {
    connection?.closeSync();
    // An instance that has spilled cannot be given another spill folder.
    const isFit = process.memoryUsage.rss() - rssBefore < MAX_GROWTH && !existsSync(spillFolder);
    if (mayStay && isFit && spares.length < MAX_SPARES) spares.push(Promise.resolve(instance));
    else instance.closeSync();
  };
  try {
    connection = await instance.connect();
    // Every file is local, and reading ahead would only hold whole row groups in memory.
    await connection.run(`SELECT error('It holds memory.') FROM duckdb_memory() WHERE memory_usage_bytes > 0;
      SET threads = ${threads}; SET memory_limit = '${Math.floor(memoryBytes)}B';
      SET temp_directory = ${text(spillFolder)}; SET TimeZone = 'UTC'; SET disable_parquet_prefetching = true`);
  } catch (error) {
    end(false);
    throw error;
  }
  let hasEnded = false;
  return {
    connection,
    end() {
      if (!hasEnded) end(true);
      hasEnded = true;
    },
  };
}

async function newInstance(): Promise<DuckDBInstance> {
  const instance = await duckdb.DuckDBInstance.create(':memory:', {
    threads: '1',
    async_threads: '0',
    preserve_insertion_order: 'false',
    enable_external_file_cache: 'false',
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
  });
  const connection = await instance.connect();
  await connection.run(`SET disabled_optimizers = '${UNWANTED_OPTIMIZERS.join()}'`);
  connection.registerScalarFunction(javaTextFunction());
  connection.closeSync();
  return instance;
}
