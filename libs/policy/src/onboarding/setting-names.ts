// Names of Hudi's settings, shared by the generated writer settings and the check of pasted settings.

export const CONCURRENCY_MODE = 'hoodie.write.concurrency.mode';
export const OPTIMISTIC = 'optimistic_concurrency_control';
export const SINGLE_WRITER = 'single_writer';
export const NON_BLOCKING = 'non_blocking_concurrency_control';
export const CONFLICT_STRATEGY = 'hoodie.write.lock.conflict.resolution.strategy';
export const FAILED_WRITES = 'hoodie.clean.failed.writes.policy';
export const OLD_FAILED_WRITES = 'hoodie.cleaner.policy.failed.writes';
export const TABLE_VERSION = 'hoodie.write.table.version';
export const AUTO_UPGRADE = 'hoodie.write.auto.upgrade';
/** If this is on, Hudi 1.2.0 writes to the metadata table during a write, and not only at its commit. */
export const STREAMING_METADATA = 'hoodie.metadata.streaming.write.enabled';
export const FLINK_METADATA_TRIGGER = 'metadata.compaction.delta_commits';
export const SERVICES_ENABLED = 'hoodie.table.services.enabled';
export const STREAM_IDENTIFIER = 'hoodie.datasource.write.streaming.checkpoint.identifier';
export const STREAM_COMPACTS = 'hoodie.datasource.compaction.async.enable';
/** A flag of Hudi Streamer. No setting can stand in for it. */
export const DISABLE_COMPACTION = '--disable-compaction';
