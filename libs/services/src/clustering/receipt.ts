import type { Sharing } from '@laketender/contracts/receipts';
import type { RowSummary } from '@laketender/engine/base-file/checksum';
import type { GroupReceipt } from '@laketender/engine/rewrite/cluster-group';
import type { Skipping } from '@laketender/engine/rewrite/skipping';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';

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
  sharing?: Sharing;
  instant: string;
  sortBy: string[];
  layout: 'linear' | 'zorder';
  /** One entry for each sort column. */
  skipping: Skipping[];
  groups: GroupReceipt[];
}
