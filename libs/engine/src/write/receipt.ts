import type { Cost } from '../service/outcome.ts';

export type WriteOperation = 'upsert' | 'insert' | 'bulk-insert' | 'delete';

export interface WriteReceipt extends Cost {
  /** Null in a dry run, and if there was nothing to commit. */
  instant: string | null;
  /** The upserts and deletes that were given. */
  records: number;
  /** Keys. Under a bucket index, one that goes to a log counts as updated or deleted, stored or not. */
  inserted: number;
  updated: number;
  deleted: number;
  baseFiles: number;
  logFiles: number;
  bytes: number;
  addedColumns: string[];
}
