import type { Footprint, ServiceReceipt } from '../service/outcome.ts';

/** The proof of one compaction. Each output was read back, and had the row count and checksum of its merged input. */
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
  /** The new one. */
  baseFile: string;
  rows: number;
  checksum: string;
  inserts: number;
  updates: number;
  deletes: number;
  /** Deleted keys that were written again meanwhile. Their old rows stay in the new file, among its `rows`. */
  returningKeys?: number;
  before: Footprint;
  after: Footprint;
}
