import type { AttemptOutcome, Baseline, WorkOrder } from '@laketender/contracts';
import { loadTable, openStorage } from '@laketender/table-format';
import { EVIDENCE, type Recovery } from './evidence.ts';

export const NOTHING_RECOVERED: Recovery = { done: [], rest: 'all' };

/** Null for a job that writes nothing, and for a repair, which examines the table anew at each attempt. */
export async function baselineOf({ request, path }: WorkOrder): Promise<Baseline | null> {
  if (request.dryRun || request.service === 'trial' || request.service === 'repair') return null;
  return EVIDENCE[request.service].baseline(await loadTable(openStorage(path)));
}

/** What the timeline shows that the job has done, whether or not the attempt that did it lived to say so. */
export async function recoverSince(baseline: Baseline, order: WorkOrder): Promise<Recovery> {
  const { service } = order.request;
  if (service === 'trial' || service === 'repair') return NOTHING_RECOVERED;
  const recovery = await EVIDENCE[service].since(await loadTable(openStorage(order.path)), baseline, order);
  return recovery.done.length > 0 ? recovery : NOTHING_RECOVERED;
}

/** Doing a finished job again could rewrite files twice, or restore over newer writes. */
export function remainderOf(order: WorkOrder, { done, rest }: Recovery): WorkOrder {
  if (done.length === 0) return order;
  const { request } = order;
  return {
    ...order,
    steps: rest === 'none' ? ['tidy'] : ['tidy', 'serve'],
    request: rest === 'pending' && 'pendingOnly' in request ? { ...request, pendingOnly: true } : request,
  };
}

export function wasCutOff(outcome: AttemptOutcome): boolean {
  return outcome.kind === 'cancelled' || (outcome.kind === 'failed' && outcome.retryable);
}

/** A job whose work is on the timeline has succeeded. A fault that the service itself found still stands. */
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
