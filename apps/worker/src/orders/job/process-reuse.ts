import type { RefreshOrder } from '@laketender/contracts/derived-work';
import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/job-work';
import { REFUSED } from '../../process/error-outcome.ts';

// Decides whether a job process may be reused. A lock, a heartbeat or a scratch folder names its process, and
// counts as abandoned as soon as that process is gone. So a process that may have left one behind exits.

const MAX_IDLE_BYTES = 400 * 2 ** 20;
/** The share of a job's memory limit that an idle process may hold. */
const MAX_IDLE_SHARE = 0.5;

/**
 * Whether a progress message shows that something may be left behind: it reports a cleanup step that failed
 * without failing the job, or is the output of a Spark application.
 */
export function reportsLeftovers(progress: string): boolean {
  return /left for the next run|^spark: /i.test(progress);
}

/**
 * Whether an order may have left something behind. An error can interrupt the work anywhere, and a repair or
 * a trial continues after some errors.
 */
export function mayLeaveLeftovers(
  order: WorkOrder | RefreshOrder,
  { kind, reason }: AttemptOutcome,
): boolean {
  const hasEndedInOrder = kind === 'succeeded' || (kind === 'skipped' && !reason.startsWith(REFUSED));
  return !hasEndedInOrder || ('request' in order && ['repair', 'trial'].includes(order.request.service));
}

export function hasGrown({ memoryBytes = Infinity }: Pick<WorkOrder, 'memoryBytes'>): boolean {
  return process.memoryUsage.rss() > Math.min(MAX_IDLE_BYTES, memoryBytes * MAX_IDLE_SHARE);
}
