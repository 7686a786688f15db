import type { AttemptOutcome, Baseline, WorkOrder } from '@laketender/contracts/job-work';
import { EVIDENCE } from '@laketender/services/evidence';
import type { Recovery } from '@laketender/services/service/evidence';
import { openStorage } from '@laketender/storage/open-storage';
import { loadTable } from '@laketender/table-format/table/hudi-table';

export const NOTHING_RECOVERED: Recovery = { done: [], rest: 'all' };

/**
 * Reads the timeline's state before a job's first attempt. Returns null for a job that writes nothing, and
 * for a repair, which checks the table again at each attempt.
 */
export async function baselineOf({ request, path }: WorkOrder): Promise<Baseline | null> {
  if (request.dryRun || request.service === 'trial' || request.service === 'repair') return null;
  return EVIDENCE[request.service].baseline(await loadTable(openStorage(path)));
}

/** Reads from the timeline what the job has done, even if the attempt that did it died before reporting. */
export async function recoverSince(baseline: Baseline, order: WorkOrder): Promise<Recovery> {
  const { service } = order.request;
  if (service === 'trial' || service === 'repair') return NOTHING_RECOVERED;
  const recovery = await EVIDENCE[service].since(await loadTable(openStorage(order.path)), baseline, order);
  return recovery.done.length > 0 ? recovery : NOTHING_RECOVERED;
}

/**
 * Reduces an order to what is left to do. Repeating a finished job could rewrite files twice,
 * or restore over newer writes.
 */
export function remainderOf(order: WorkOrder, { done, rest }: Recovery): WorkOrder {
  if (done.length === 0) return order;
  const { request } = order;
  return {
    ...order,
    steps: rest === 'none' ? ['free-lock'] : ['free-lock', 'serve'],
    request: rest === 'pending' && 'pendingOnly' in request ? { ...request, pendingOnly: true } : request,
  };
}

export function wasCutOff(outcome: AttemptOutcome): boolean {
  return outcome.kind === 'cancelled' || (outcome.kind === 'failed' && outcome.retryable);
}

/**
 * Adds the recovered work to an outcome. A job whose work is on the timeline has succeeded, unless the
 * service itself found a fault.
 */
export function afterRecovery(outcome: AttemptOutcome, { done, rest }: Recovery): AttemptOutcome {
  if (done.length === 0) return outcome;
  const result = { ...outcome.result, recovered: done };
  const found = `The timeline shows ${done.length > 3 ? `${done.length} steps` : done.join(' and ')}`;
  if (outcome.kind === 'skipped' || (wasCutOff(outcome) && rest !== 'all')) {
    const left = rest === 'all' ? ` ${outcome.reason}` : '';
    return {
      kind: 'succeeded',
      reason: `${found}, by an attempt that ended before it could give a receipt.${left}`,
      result,
    };
  }
  return { ...outcome, reason: `${outcome.reason} ${found} as done, with no receipt.`, result };
}
