import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { RestoreReceipt } from './receipt.ts';
import type { StagedRestore } from './restore-plan.ts';
import type { Restore } from './stage-restore.ts';

/** What a restore finds before an engine is chosen. */
export interface CheckedRestore extends Restore {
  table: HudiTable;
  preview: StagedRestore;
}

/** What differs between the engines in a restore. */
export interface RestoreSteps {
  /** Refuses a restore that the engine cannot do. Returns notes on how it will be done, and writes nothing. */
  check(table: HudiTable, staged: StagedRestore): Promise<string[]>;
  /** Checks again, restores what was staged during this hold of the lock, and verifies that. */
  restore(hold: LockedTable, staged: StagedRestore): Promise<RestoreReceipt | SparkReceipt | null>;
}
