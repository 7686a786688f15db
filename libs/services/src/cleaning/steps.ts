import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { Cost } from '@laketender/engine/run/cost';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';
import type { StagedWork } from './stage-work.ts';

export type CleaningOptions = RunOptions & SettingsOf<'cleaning'>;

/** What differs between the engines in a clean. */
export interface CleaningSteps {
  /** Leaves out of the staged work what the engine does not do. */
  narrow(work: StagedWork): StagedWork;
  /** Refuses the pending plans that the engine cannot run safely. */
  checkPendingPlans(): Promise<void>;
  /** Deletes the plan's files, commits, and verifies that they are gone. */
  execute(claimed: ClaimedPlan, summary: Pick<CleaningSummary, 'oldestReadable'>): Promise<CleaningResult>;
}

export interface CleaningResult {
  receipt: AttemptResult<CleaningReceipt | SparkReceipt>;
  /** The other pending plans that the engine ran along with this one. */
  others: Omit<SparkReceipt, 'rolledBackAttempt' | keyof Cost>[];
}
