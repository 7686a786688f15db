import type { RowSummary } from '@laketender/engine/base-file/checksum';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import type { Skipping } from './skipping.ts';

export interface ClusteringSummary extends ServicePlan {
  partitions: string[];
  /** How many file groups are replaced. `outputs` is how many replace them. */
  fileGroups: number;
  outputs: number;
}

/** Each output was read back, and had the row count and checksum of the input rows that went into it. */
export interface ClusteringReceipt extends ServiceReceipt, RowSummary {
  service: 'clustering';
  engine: 'native';
  instant: string;
  sortBy: string[];
  layout: 'linear' | 'zorder';
  /** One entry for each sort column. */
  skipping: Skipping[];
  groups: GroupReceipt[];
}

export interface GroupReceipt extends RowSummary {
  partition: string;
  replacedFileIds: string[];
  baseFiles: string[];
  before: FileTotals;
  after: FileTotals;
  skipping: Skipping[];
}
