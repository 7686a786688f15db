import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { ServiceOptions } from '@laketender/table-format/transaction/context';

/** The options that every service takes. */
export interface RunOptions extends ServiceOptions {
  /** The writers' zone, for a `LOCAL` timeline. */
  timezone?: string | undefined;
  /** The writers' `hoodie.index.type`. */
  index?: string | undefined;
  /**
   * Everything else that was declared about the writers. Read it through `writerProfileOf(table, options)`.
   */
  writer?: WriterDeclaration | undefined;
  dryRun?: boolean | undefined;
  /** Run the plans that are pending, and make none. */
  pendingOnly?: boolean | undefined;
  /** The memory budget of the whole process. */
  memoryBytes?: number | undefined;
  /** By default, `native`. */
  engine?: 'auto' | 'native' | 'spark' | undefined;
  spark?: SparkSettings | undefined;
}

export interface SparkSettings {
  /** By default, the master in Spark's own configuration. */
  master?: string | undefined;
  /** Jars to load in addition to Hudi's bundle, such as one with a custom payload class. */
  jars?: string[] | undefined;
  /** Spark's settings, and Hudi's, which begin with `hoodie.`. */
  conf?: Record<string, string> | undefined;
  /** The `auto` engine sends a run that reads more than this many bytes to Spark. */
  aboveBytes?: number | undefined;
  /** The strictest method used to verify a rewrite. By default `merge`, or `footers` above `aboveBytes`. */
  verify?: 'merge' | 'keys' | 'footers' | undefined;
}

export interface CompactionSettings {
  /** Which file groups come first when `maxBytes` leaves no room for all. By default, `log-size`. */
  strategy?: 'log-size' | 'log-ratio' | 'newest-partitions' | 'oldest-partitions' | undefined;
  /** Leaves out file groups with fewer bytes of logs. */
  minLogBytes?: number | undefined;
  /** Compacts at most this many partitions, taken in the order of the strategy. */
  maxPartitions?: number | undefined;
  /** How many bytes one run may read. */
  maxBytes?: number | undefined;
  partitions?: string[] | undefined;
}

export interface ClusteringSettings {
  sortBy?: string[] | undefined;
  layout?: 'linear' | 'zorder' | undefined;
  targetFileBytes?: number | undefined;
  /** A file slice below this size is small. */
  smallFileBytes?: number | undefined;
  /** How many bytes one run may read. */
  maxBytes?: number | undefined;
  partitions?: string[] | undefined;
  /** Leaves out partitions that were written to within this many minutes. */
  quietMinutes?: number | undefined;
  /** Clusters the table even if Flink writes it. */
  force?: boolean | undefined;
}

/**
 * By default, 10 commits are kept. With both `keepCommits` and `keepHours`, a file is kept if either keeps
 * it. `keepVersions` cannot be combined with either.
 */
export interface CleaningSettings {
  keepCommits?: number | undefined;
  keepHours?: number | undefined;
  keepVersions?: number | undefined;
  /**
   * Whatever the policy, keeps what a reader needs from this instant time on, such as a consumer's
   * checkpoint.
   */
  keepFrom?: string | undefined;
  /** How many files one clean instant deletes. */
  batchFiles?: number | undefined;
}

/** Once the active timeline has more than `keepMax` writes (30), it is cut to `keepMin` (20). */
export interface ArchivalSettings {
  keepMin?: number | undefined;
  keepMax?: number | undefined;
  /** Also keeps the writes of this many past hours, which a cleaner that retains by hours needs. */
  keepHours?: number | undefined;
  /** Also keeps the writes from this instant time on, such as a consumer's checkpoint. */
  keepFrom?: string | undefined;
}

/** `keepMin` and `keepMax` are the data table's. The metadata table keeps one write more. */
export interface MetadataSettings extends Pick<ArchivalSettings, 'keepMin' | 'keepMax'> {
  /** The number of delta commits at which a compaction is due. By default, 10. */
  compactAfter?: number | undefined;
  /** Services the metadata table now, even if the writers could do so or no compaction is due. */
  force?: boolean | undefined;
}

export interface RollbackSettings {
  /** The instant to roll back. By default, every failed write whose heartbeat has expired. */
  instant?: string | undefined;
  /** Also rolls back a pending write that has no heartbeat, or one that Flink may still commit. */
  force?: boolean | undefined;
}

export interface RestoreSettings {
  savepoint: string;
  /** The newest write that may be undone. A table with a later one is refused. */
  lastWrite?: string | undefined;
  /** Restores even if a pending write has no heartbeat, or if Flink writes the table. */
  force?: boolean | undefined;
}

export interface ExpirySettings {
  /** Drops the partitions that were last written to more than this many days ago. */
  olderThanDays: number;
  /** With `partition-date`, the age is that of the date in a partition's path. By default, `last-write`. */
  by?: 'last-write' | 'partition-date' | undefined;
  /** Considers only these partitions. */
  partitions?: string[] | undefined;
  /** Expires partitions even if Flink writes the table. */
  force?: boolean | undefined;
}
