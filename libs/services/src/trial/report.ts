import type { RowSummary } from '@laketender/engine/base-file/checksum';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { ClusteringSettings, CompactionSettings, RunOptions } from '@laketender/engine/run/options';
import type { SparkApplication } from '../spark/receipt.ts';

export interface TrialOptions
  extends
    Pick<RunOptions, 'index' | 'memoryBytes' | 'spark' | 'signal' | 'onProgress'>,
    CompactionSettings,
    Omit<ClusteringSettings, 'quietMinutes'> {
  /** By default, `compaction`. */
  service?: 'compaction' | 'clustering' | undefined;
  /**
   * Where the copies go. A cluster's executors must see this folder under the same path. By default,
   * `TMPDIR`.
   */
  scratch?: string | undefined;
}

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
