import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { Outcome, ServicePlan, ServiceReceipt } from '../service/outcome.ts';

/** A savepoint. Its totals count the files that it keeps. */
export interface SavepointSummary extends ServicePlan {
  /** The instant time of the write that the savepoint keeps restorable. */
  instant: string;
  createdBy: string;
  /** ISO 8601, in UTC. */
  createdAt: string;
  comment: string;
  /** How many of the files that the savepoint names no longer exist. */
  missingFiles: number;
}

export interface SavepointReceipt extends ServiceReceipt {
  service: 'savepoint';
  engine: 'native';
  instant: string;
  change: 'created' | 'deleted';
  /** The files that the savepoint kept before the change, and after it. */
  before: FileTotals;
  after: FileTotals;
}

export type SavepointOutcome = Outcome<SavepointSummary, SavepointReceipt>;
