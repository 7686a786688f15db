import type { AttemptOutcome, WorkOrder } from '@laketender/contracts';
import {
  LaketenderError,
  messageOf,
  openTable,
  recoverAbandonedLock,
  withCleanRefusals,
} from '@laketender/table-format';
import { jobOutcomeOfError } from './error-codes.ts';
import { handle, type Run } from './handlers.ts';

/** Long enough for a holder of ours on another machine to count as dead. */
const TIDY_WAIT_MS = 60_000;

export async function runOrder(
  order: WorkOrder,
  signal: AbortSignal,
  onProgress: (message: string) => void,
): Promise<AttemptOutcome> {
  const { request, requestedBy, path, lock, writer, memoryBytes, circumstances } = order;
  const run: Run = {
    ...{ path, requestedBy, memoryBytes, circumstances, signal, onProgress },
    ...{ timezone: writer.timezone, index: writer.index, writer },
    // Only a trial comes without a lock, and it takes none.
    lock: lock ?? { provider: 'none' },
  };
  if (order.steps.includes('tidy')) await tidy(run);
  if (!order.steps.includes('serve')) return { kind: 'skipped', reason: 'Nothing was left to do.' };
  try {
    return await withCleanRefusals(() => handle(request, run));
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return jobOutcomeOfError(error);
  }
}

/** A process that died at its commit still holds the writers' lock. Taking it frees it, and sweeps what else was left. */
async function tidy(run: Run): Promise<void> {
  try {
    const table = await openTable(run.path, { ...run, forHudi: true });
    await recoverAbandonedLock(table, { ...run, timing: { lockTimeoutMs: TIDY_WAIT_MS } });
  } catch (error) {
    run.onProgress?.(`Left for the next run to tidy: ${messageOf(error)}`);
  }
}
