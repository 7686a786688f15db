import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';

export interface UndoneInstant {
  time: string;
  action: string;
}

/** A planned rollback. Its totals count the files that it deletes. */
export interface RollbackSummary extends ServicePlan {
  rolledBack: UndoneInstant;
  /** How many logs with rollback blocks the rollback adds. Only table version 6 needs them. */
  rollbackLogs: number;
}

/**
 * `before` counts the deleted files, and `after` the logs with rollback blocks. `instant` is null when a
 * compaction is rolled back.
 */
export interface RollbackReceipt extends ServiceReceipt {
  service: 'rollback';
  engine: 'native';
  rolledBack: UndoneInstant;
  /** True for a compaction, whose plan stays pending so that it can be run again. */
  planKept: boolean;
  reachedMetadataTable: boolean;
}
