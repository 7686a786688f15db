import type { Cost } from '@laketender/engine/run/cost';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import type { Engine } from './run-options.ts';

/** The fields that every service's receipt has. */
export interface ServiceReceipt extends Cost {
  service: string;
  engine: Engine;
  /** Null for work that has no instant of its own. */
  instant: string | null;
  plannedBy: 'laketender' | 'writer';
  /** Whether an earlier, dead attempt at the same plan was rolled back first. */
  rolledBackAttempt: boolean;
  /** Whether the result was read back from storage, and found as planned. */
  verified: boolean;
  /** `before` counts the files that the service read or removed, and `after` those it left in their place. */
  before: FileTotals;
  after: FileTotals;
}

/** The fields that every service's plan has. Its totals count the files that it would read or remove. */
export interface ServicePlan extends FileTotals {
  /** Null for a plan that is yet to be made. */
  instant: string | null;
  /** Absent for the native engine. */
  engine?: 'spark';
}

export interface Outcome<
  Plan extends ServicePlan = ServicePlan,
  Receipt extends ServiceReceipt = ServiceReceipt,
> {
  status: 'done' | 'dry-run' | 'nothing-to-do';
  /** What was run; in a dry run, what would be. */
  plans: Plan[];
  receipts: Receipt[];
  /** Why work was left undone, or why there was none. */
  reason?: string | undefined;
  /** Which engine `auto` chose, and why. */
  engineReason?: string | undefined;
}
