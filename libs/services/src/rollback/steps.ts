import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import type { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import type { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { RollbackChoice } from './choice.ts';
import type { RollbackReceipt } from './receipt.ts';

/** What a rollback finds before an engine is chosen. */
export interface CheckedRollback extends RollbackChoice {
  fileFinder: RollbackFileFinder;
  watch: LivenessWatch;
}

/** What differs between the engines in a rollback. */
export interface RollbackSteps {
  /** Finds the files to delete, and refuses a target that the engine cannot roll back. It writes nothing. */
  stage(table: HudiTable, target: RollbackTarget): Promise<RollbackFiles>;
  /**
   * Whether the engine waits for a target that has shown signs of life since it was chosen, and goes on to the
   * next target after a refusal.
   */
  persists: boolean;
  /** Rolls back a target that was found due during this hold of the lock, and verifies that. */
  rollBack(hold: LockedTable, target: RollbackTarget): Promise<RollbackReceipt | SparkReceipt | null>;
}
