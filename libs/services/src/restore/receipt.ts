import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import type { UndoneInstant } from '../rollback/receipt.ts';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import type { StagedRestore } from './restore-plan.ts';

/** A planned restore. Its totals count the files that it deletes. */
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

export function summaryOfRestore({
  pending,
  savepoint,
  undone,
  rollbackFiles,
}: StagedRestore): RestoreSummary {
  return {
    instant: pending?.time ?? null,
    savepoint,
    undone: undone.map(({ commitTime, action }) => ({ time: commitTime, action })),
    ...totalsOfFiles(rollbackFiles.files),
  };
}
