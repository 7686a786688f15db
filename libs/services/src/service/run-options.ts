import type { LockingOptions } from '@laketender/table-format/transaction/context';
import type { WorkerPool } from './worker-pool.ts';

/** How to run a service, whatever its table and its settings. */
export interface RunOptions extends Pick<LockingOptions, 'signal' | 'onProgress' | 'timing'> {
  dryRun?: boolean | undefined;
  /** The memory budget of the whole process. */
  memoryBytes?: number | undefined;
  /** By default, `native`. */
  engine?: 'auto' | Engine | undefined;
  spark?: SparkSettings | undefined;
  /** Set for a job, whose compaction or clustering other workers can help with. */
  pool?: WorkerPool | undefined;
}

export type Engine = 'native' | 'spark';

export interface SparkSettings {
  /** By default, the master in Spark's own configuration. */
  master?: string | undefined;
  /** Jars to load in addition to Hudi's bundle, such as one with a custom payload class. */
  jars?: string[] | undefined;
  /** Spark's settings, and Hudi's, which begin with `hoodie.`. */
  conf?: Record<string, string> | undefined;
  /** The `auto` engine sends a run that reads more than this many bytes for each worker to Spark. */
  aboveBytes?: number | undefined;
  /** The strictest method used to verify a rewrite. By default `merge`, or `footers` above `aboveBytes`. */
  verify?: 'merge' | 'keys' | 'footers' | undefined;
}
