import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/work';
import { withCleanRefusals } from '@laketender/storage/clean-refusals';
import { recoverAbandonedLock } from '@laketender/table-format/session/service-session';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { jobOutcomeOfError } from './error-codes.ts';
import { handle, type Run } from './handlers.ts';

/** Long enough for a Laketender process that holds the lock on another machine to count as dead. */
const LOCK_RECOVERY_TIMEOUT_MS = 60_000;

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
  if (order.steps.includes('tidy')) await recoverLock(run);
  if (!order.steps.includes('serve')) return { kind: 'skipped', reason: 'Nothing was left to do.' };
  try {
    return await withCleanRefusals(() => handle(request, run));
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return jobOutcomeOfError(error);
  }
}

/**
 * Frees the writers' lock if a process died at its commit and still holds it. Taking the lock frees it, and
 * also cleans up whatever else the process left.
 */
async function recoverLock(run: Run): Promise<void> {
  try {
    const table = await openTable(run.path, { ...run, forHudi: true });
    await recoverAbandonedLock(table, { ...run, timing: { lockTimeoutMs: LOCK_RECOVERY_TIMEOUT_MS } });
  } catch (error) {
    run.onProgress?.(`Left for the next run to clean up: ${messageOf(error)}`);
  }
}
