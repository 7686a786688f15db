import type { ServiceOptions, WriterDeclaration } from '@laketender/table-format';

/** What every service takes. */
export interface RunOptions extends ServiceOptions {
  /** The writers' zone, for a `LOCAL` timeline. */
  timezone?: string | undefined;
  /** The writers' `hoodie.index.type`. */
  index?: string | undefined;
  /** The rest of what was declared of the writers. Read it through `writerProfileOf(table, options)`. */
  writer?: WriterDeclaration | undefined;
  dryRun?: boolean | undefined;
  /** Run the plans that are pending, and make none. */
  pendingOnly?: boolean | undefined;
  /** For the whole process. */
  memoryBytes?: number | undefined;
  /** By default, `native`. */
  engine?: 'auto' | 'native' | 'spark' | undefined;
  spark?: SparkSettings | undefined;
}

export interface SparkSettings {
  /** By default, that of Spark's own configuration. */
  master?: string | undefined;
  /** Beside Hudi's bundle, such as those with a custom payload class. */
  jars?: string[] | undefined;
  /** Spark's settings, and Hudi's, which begin with `hoodie.`. */
  conf?: Record<string, string> | undefined;
  /** `auto` sends work that reads more than this to Spark. */
  aboveBytes?: number | undefined;
  /** The most that is checked of a rewrite. By default `merge`, and above `aboveBytes`, `footers`. */
  verify?: 'merge' | 'keys' | 'footers' | undefined;
}

export interface CompactionSettings {
  /** Which file groups come first when `maxBytes` leaves no room for all. By default, `log-size`. */
  strategy?: 'log-size' | 'log-ratio' | 'newest-partitions' | 'oldest-partitions' | undefined;
  /** Leaves out file groups with fewer bytes of logs. */
  minLogBytes?: number | undefined;
  /** Only so many partitions, in the order of the strategy. */
  maxPartitions?: number | undefined;
  /** How much one run may read. */
  maxBytes?: number | undefined;
  partitions?: string[] | undefined;
}

export interface ClusteringSettings {
  sortBy?: string[] | undefined;
  layout?: 'linear' | 'zorder' | undefined;
  targetFileBytes?: number | undefined;
  /** A file slice below this size is small. */
  smallFileBytes?: number | undefined;
  /** How much one run may read. */
  maxBytes?: number | undefined;
  partitions?: string[] | undefined;
  /** Leaves out partitions that were written to more recently. */
  quietMinutes?: number | undefined;
  /** Also a table that Flink writes. */
  force?: boolean | undefined;
}

/** By default, 10 commits are kept. Commits and hours together keep what either keeps. Versions go with neither. */
export interface CleaningSettings {
  keepCommits?: number | undefined;
  keepHours?: number | undefined;
  keepVersions?: number | undefined;
  /** Whatever the policy, keeps what a reader needs from this instant time on, such as a consumer's checkpoint. */
  keepFrom?: string | undefined;
  /** How many files one clean instant deletes. */
  batchFiles?: number | undefined;
}

/** Once the active timeline has more than `keepMax` writes (30), it is cut to `keepMin` (20). */
export interface ArchivalSettings {
  keepMin?: number | undefined;
  keepMax?: number | undefined;
  /** Also keeps the writes of so many hours, as a cleaner that goes by hours needs. */
  keepHours?: number | undefined;
  /** And those from this instant time on, such as a consumer's checkpoint. */
  keepFrom?: string | undefined;
}

/** `keepMin` and `keepMax` are the data table's. The metadata table keeps one write more. */
export interface MetadataSettings extends Pick<ArchivalSettings, 'keepMin' | 'keepMax'> {
  /** A compaction is due at so many delta commits (10). */
  compactAfter?: number | undefined;
  /** Services it now, though writers could, and though no compaction is due. */
  force?: boolean | undefined;
}

export interface RollbackSettings {
  /** By default, every failed write whose heartbeat has expired. */
  instant?: string | undefined;
  /** Also a pending write that has no heartbeat, and one of Flink's. */
  force?: boolean | undefined;
}

export interface RestoreSettings {
  savepoint: string;
  /** The newest write that may be undone. A table with a later one is refused. */
  lastWrite?: string | undefined;
  /** Also past a pending write that has no heartbeat, and on a table that Flink writes. */
  force?: boolean | undefined;
}

export interface ExpirySettings {
  /** Drops the partitions that were last written to longer ago. */
  olderThanDays: number;
  /** With `partition-date`, the age is that of the date in a partition's path. By default, `last-write`. */
  by?: 'last-write' | 'partition-date' | undefined;
  /** Only among these. */
  partitions?: string[] | undefined;
  /** Also a table that Flink writes. */
  force?: boolean | undefined;
}
