import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { RowSummary } from '@laketender/engine/base-file/checksum';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { RunOptions } from '../service/run-options.ts';
import type { SparkApplication } from '../service/spark-receipt.ts';

/** A cluster's executors must see the `scratch` folder under the same path. */
export type TrialOptions = Omit<RunOptions, 'dryRun' | 'engine'> & SettingsOf<'trial'>;

export type TrialReport =
  { status: 'nothing-to-do'; service: 'compaction' | 'clustering'; reason: string } | TrialComparison;

export interface TrialComparison {
  status: 'same' | 'different';
  service: 'compaction' | 'clustering';
  /** What was copied. `instant` is the table's pending plan, or null for the plan that a run would make. */
  inputs: FileTotals & { instant: string | null; fileGroups: number };
  native: TrialResult;
  spark: TrialResult & SparkApplication;
  /** How many record keys have different rows on the two engines. */
  differingKeys: number;
  /** The first few keys that differ. */
  examples: TrialDifference[];
}

export interface TrialResult extends RowSummary, FileTotals {
  wallMs: number;
}

export interface TrialDifference {
  partition: string;
  /** Null if the table's record keys cannot be determined. */
  key: string | null;
  kind: 'only-native' | 'only-spark' | 'values';
}
