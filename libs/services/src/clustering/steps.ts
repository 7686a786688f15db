import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { SortOrder } from '@laketender/engine/sort/sort-order';
import type { FileGroup, FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { ClusteringPlan } from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import type { Replaced } from '../service/replacement.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { DrivenOutcome } from '../service/run-record.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { PendingClustering } from './pending-plan.ts';
import type { Choice, Planner, SliceGroup } from './plan.ts';
import type { ClusteringReceipt, ClusteringSummary } from './receipt.ts';

export type ClusteringOptions = RunOptions & SettingsOf<'clustering'>;
export type ClusteringOutcome = DrivenOutcome<ClusteringSummary, ClusteringReceipt>;

/** What differs between the engines in a clustering. */
export interface ClusteringSteps {
  /** Refuses a table that the engine cannot cluster. Returns null if the table has no rows yet. */
  admit(table: HudiTable, groups: FileGroup[]): Promise<ClusteringAdmission | null>;
  /** Writes the files of a pending plan that claims its file groups, verifies them, and commits. */
  execute(
    claimed: ClaimedPlan,
    plan: ClusteringPlan,
  ): Promise<AttemptResult<ClusteringReceipt | SparkReceipt>>;
  /** Clusters the staged choice, or schedules a plan for it, which the driver then runs as a pending one. */
  clusterAnew(planner: Planner, choice: Choice): Promise<Replaced<ClusteringReceipt> | { kind: 'scheduled' }>;
  /** Adds to the outcome the placeholders that dead runs had left at these instant times. */
  reportUnfinished?(outcome: ClusteringOutcome, times: string[]): ClusteringOutcome;
}

/** An engine's part in staging a clustering. Each member makes the refusals that are possible in advance. */
export interface ClusteringAdmission {
  /** The order that the settings ask for. */
  sortOrder(): Promise<SortOrder>;
  groupsOf(pending: PendingClustering): Promise<SliceGroup[]>;
  /** Chooses what a new plan takes. */
  choose(planner: Planner, hasPendingPlans: boolean): Promise<Choice>;
  checkInputs(slices: FileSlice[]): Promise<void>;
}
