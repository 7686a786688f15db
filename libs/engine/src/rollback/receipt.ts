import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';

export interface UndoneInstant {
  time: string;
  action: string;
}

/** Its footprint is the files that it deletes. */
export interface RollbackSummary extends ServicePlan {
  rolledBack: UndoneInstant;
  /** How many logs it adds, which only table version 6 needs. */
  rollbackLogs: number;
}

/** `before` is the deleted files, and `after` the logs with rollback blocks. A compaction's `instant` is null. */
export interface RollbackReceipt extends ServiceReceipt {
  service: 'rollback';
  engine: 'native';
  rolledBack: UndoneInstant;
  /** True for a compaction, which is run again. */
  planKept: boolean;
  reachedMetadataTable: boolean;
}

/** Its footprint is the files that it deletes. */
export interface RestoreSummary extends ServicePlan {
  savepoint: string;
  /** Newest first. */
  undone: UndoneInstant[];
}

export interface RestoreReceipt extends ServiceReceipt {
  service: 'restore';
  engine: 'native';
  savepoint: string;
  undone: UndoneInstant[];
}
