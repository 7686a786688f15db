import type { Sharing } from '@laketender/contracts/receipts';
import type { FileGroupReceipt } from '@laketender/engine/rewrite/compacted-slice';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';

export interface CompactionSummary extends ServicePlan {
  fileGroups: number;
}

/**
 * The record of one compaction. Each output was read back, and had the row count and checksum of its merged
 * input.
 */
export interface CompactionReceipt extends ServiceReceipt {
  service: 'compaction';
  engine: 'native';
  sharing?: Sharing;
  instant: string;
  rows: number;
  checksum: string;
  fileGroups: FileGroupReceipt[];
}
