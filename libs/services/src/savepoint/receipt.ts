import type { Footprint, Outcome, ServicePlan, ServiceReceipt } from '@laketender/engine/run/outcome';

/** A savepoint. Its footprint is the files that it keeps. */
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
  before: Footprint;
  after: Footprint;
}

export type SavepointOutcome = Outcome<SavepointSummary, SavepointReceipt>;
