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

/** The use of one DuckDB. Only its TEMP tables go with it, so it must make no others. */
export interface Loan {
  connection: DuckDBConnection;
  end(): void;
}

const UNWANTED_OPTIMIZERS = [
  // Our queries put the small side of each join on the right, and base rows keep their order only if it stays there.
  'join_order',
  'build_side_probe_side',
  // These find nothing to save in our queries, and only add to the time of each.
  'join_filter_pushdown',
  'common_subplan',
];
const MOST_SPARES = 2;
/** Of the process, during a loan. Only closing gives a DuckDB's memory back to the system. */
const MOST_GROWTH = 48 * 2 ** 20;

/** Starting and closing a DuckDB takes 45 ms, which is much of a small job or refresh. */
const spares: DuckDBInstance[] = [];

export async function borrowDuckDb({ memoryBytes, threads, spillFolder }: InstanceSettings): Promise<Loan> {
  const instance = (await takeSpare()) ?? (await newInstance());
  const connection = await instance.connect();
  // Every file is local, and reading ahead would only hold whole row groups in memory.
  await connection.run(`SET threads = ${threads}; SET memory_limit = '${Math.floor(memoryBytes)}B';
    SET temp_directory = ${text(spillFolder)}; SET TimeZone = 'UTC'; SET disable_parquet_prefetching = true`);
  const rssBefore = process.memoryUsage.rss();
  let hasEnded = false;
  const end = (): void => {
    if (hasEnded) return;
    hasEnded = true;
    connection.closeSync();
    // One that has spilled cannot be given another folder.
    const isFit = process.memoryUsage.rss() - rssBefore < MOST_GROWTH && !existsSync(spillFolder);
    if (isFit && spares.length < MOST_SPARES) spares.push(instance);
    else instance.closeSync();
  };
  return { connection, end };
}

/** A fatal error spoils a DuckDB, and a stream that was left unread keeps its tables alive. */
async function takeSpare(): Promise<DuckDBInstance | undefined> {
  const spare = spares.pop();
  if (!spare) return undefined;
  let connection: DuckDBConnection | undefined;
  try {
    connection = await spare.connect();
    const held = await connection.runAndReadAll('FROM duckdb_memory() WHERE memory_usage_bytes > 0');
    if (held.currentRowCount === 0) return spare;
  } catch {
    // Another takes its place.
  } finally {
    connection?.closeSync();
  }
  spare.closeSync();
  return undefined;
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
