import type { Cost } from '../run/cost.ts';

export type WriteOperation = 'upsert' | 'insert' | 'bulk-insert' | 'delete';

export interface WriteReceipt extends Cost {
  /** Null in a dry run, and if there was nothing to commit. */
  instant: string | null;
  /** The number of upserts and deletes in the input. */
  records: number;
  /**
   * This and the next two fields count keys. Under a bucket index, a key that goes to a log counts as updated
   * or deleted, whether or not it was stored.
   */
  inserted: number;
  updated: number;
  deleted: number;
  baseFiles: number;
  logFiles: number;
  bytes: number;
  addedColumns: string[];
}
