import type { Holder, Measure, NewJobBody, PendingInstant } from '@laketender/contracts';
import type { Situation } from '../situation.ts';
import { MIB } from '../words.ts';

/** Whether a table needs a service, before anything that may hold it back. */
export interface Need {
  reason: string;
  measures?: Measure[];
  /** Only if it is needed. */
  work?: Work;
  /** It is needed, and there is no work to do until this gives way. `reason` names it. */
  heldBy?: Holder;
  next?: string;
  /** When time alone changes the answer. */
  nextAt?: number | undefined;
}

export interface Work {
  request: NewJobBody;
  files: number;
  bytes: number;
  /** The bytes that readers or storage are spared. */
  benefit: number;
  /** The plan that is to be run, if one is pending. */
  plan?: PendingInstant;
}

/** What opening a file is worth in bytes read. Spark plans its scans with the same figure. */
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
      ...{ files: 0, bytes: 0, benefit: 0, plan },
    },
  };
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
