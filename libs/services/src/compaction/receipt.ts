import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { ServiceReceipt } from '../service/outcome.ts';

/**
 * The record of one compaction. Each output was read back, and had the row count and checksum of its merged
 * input.
 */
export interface CompactionReceipt extends ServiceReceipt {
  service: 'compaction';
  engine: 'native';
  instant: string;
  rows: number;
  checksum: string;
  fileGroups: FileGroupReceipt[];
}

export interface FileGroupReceipt {
  partition: string;
  fileId: string;
  /** The name of the new base file. */
  baseFile: string;
  rows: number;
  checksum: string;
  inserts: number;
  updates: number;
  deletes: number;
  /**
   * How many deleted keys were written again during the compaction. Their old rows stay in the new file, and
   * count in `rows`.
   */
  returningKeys?: number;
  before: FileTotals;
  after: FileTotals;
}
