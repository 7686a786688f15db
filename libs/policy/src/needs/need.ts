import type { Holder, Measure } from '@laketender/contracts/decisions';
import type { PendingInstant } from '@laketender/contracts/facts';
import type { NewJobBody } from '@laketender/contracts/job-requests';
import type { Situation } from '../situation.ts';
import { MIB } from '../units.ts';

/** Whether a table needs a service, before anything that may hold it back. */
export interface Need {
  reason: string;
  measures?: Measure[];
  /** The job to run. Set only if the service is needed. */
  work?: Work;
  /** What blocks a service that is needed but has no work that can run yet. `reason` names the blocker. */
  heldBy?: Holder;
  next?: string;
  /** The time at which the need can change merely because time has passed. */
  nextAt?: number | undefined;
}

export interface Work {
  request: NewJobBody;
  files: number;
  bytes: number;
  /** The bytes of reading or of storage that the work saves. */
  benefit: number;
  /** The plan that is to be run, if one is pending. */
  plan?: PendingInstant;
}

/** The cost of opening a file, expressed in bytes read. Spark plans its scans with the same figure. */
export const FILE_COST = 4 * MIB;

/** A pending plan holds up other work until it has run, whatever the thresholds say. */
export function pendingPlan(
  { facts, settings }: Situation,
  service: 'compaction' | 'clustering' | 'cleaning' | 'rollback',
): Need | undefined {
  const plan = facts.pending.find(({ kind }) => kind === service);
  if (!plan) return undefined;
  const request = { service, pendingOnly: true, engine: settings.scheduling.engine };
  const { layout, sortBy } = settings.clustering;
  const order = { layout, ...(sortBy.length > 0 && { sortBy }) };
  return {
    reason: `The ${service} plan ${plan.time} is pending.`,
    work: {
      request: service === 'clustering' ? { ...request, service, ...order } : request,
      files: 0,
      bytes: 0,
      benefit: 0,
      plan,
    },
  };
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
