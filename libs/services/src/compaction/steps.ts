import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { FileGroup, FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { CompactionReceipt } from './receipt.ts';

export type CompactionOptions = RunOptions & SettingsOf<'compaction'>;

/** What differs between the engines in a compaction. */
export interface CompactionSteps {
  /** Refuses a table that the engine cannot compact. Returns null if the table can have nothing to compact. */
  admit(groups: FileGroup[]): Promise<CompactionAdmission | null>;
  /** Whether the engine may plan the logs that were written while it ran the pending plans, which were not staged. */
  plansLateLogs: boolean;
  /** Writes the plan's base files, verifies them, and commits. */
  execute(claimed: ClaimedPlan): Promise<AttemptResult<CompactionReceipt | SparkReceipt>>;
}

export interface CompactionAdmission {
  /** Whether the engine can compact a slice safely. */
  isFit: (slice: FileSlice) => boolean;
  /** Why some slices are not fit, if any are not. */
  notes: string[];
  /** Makes every refusal about the staged plans' inputs that is possible in advance. */
  checkInputs(plans: StagedCompaction[]): Promise<void>;
}

export interface StagedCompaction {
  /** Null for the backlog, which has no plan yet. */
  instant: string | null;
  slices: FileSlice[];
}
