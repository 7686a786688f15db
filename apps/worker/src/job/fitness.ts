import type { AttemptOutcome, RefreshOrder, WorkOrder } from '@laketender/contracts';
import { REFUSED } from '../error-outcome.ts';

// Whether a process may take another job. A lock, a heartbeat or a scratch folder names its process, and counts as
// abandoned as soon as that is gone. So a process that may have left one behind ends.

const MAX_IDLE_BYTES = 400 * 2 ** 20;
/** Of the memory that a job may use. */
const MAX_IDLE_SHARE = 0.5;

/** A step of tidying that failed without failing the job, or the output of a Spark application. */
export function tellsOfTraces(progress: string): boolean {
  return /left for the next run|^spark: /i.test(progress);
}

/** An error can cut work short anywhere. A repair and a trial go on after some. */
export function mayLeaveTraces(order: WorkOrder | RefreshOrder, { kind, reason }: AttemptOutcome): boolean {
  const hasEndedInOrder = kind === 'succeeded' || (kind === 'skipped' && !reason.startsWith(REFUSED));
  return !hasEndedInOrder || ('request' in order && ['repair', 'trial'].includes(order.request.service));
}

export function hasGrown({ memoryBytes = Infinity }: WorkOrder | RefreshOrder): boolean {
  return process.memoryUsage.rss() > Math.min(MAX_IDLE_BYTES, memoryBytes * MAX_IDLE_SHARE);
}
