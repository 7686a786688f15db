import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/job-work';
import type { RunOptions } from '@laketender/services/service/run-options';
import { openTableHandle, openTableOf, type TableAddress } from '@laketender/services/service/table-handle';
import { withCleanRefusals } from '@laketender/storage/clean-refusals';
import { recoverAbandonedLock } from '@laketender/table-format/session/service-session';
import { jobOutcomeOfError } from '../../process/error-codes.ts';
import type { WorkerLink } from '../../process/order-handler.ts';
import { linkedPool } from './linked-pool.ts';
import { runJobService } from './run-service.ts';

/** Long enough for a Laketender process that holds the lock on another machine to count as dead. */
const LOCK_RECOVERY_TIMEOUT_MS = 60_000;

export async function runOrder(
  order: WorkOrder,
  signal: AbortSignal,
  onProgress: (message: string) => void,
  request: WorkerLink<'job'>['request'],
): Promise<AttemptOutcome> {
  const run: RunOptions = { memoryBytes: order.memoryBytes, signal, onProgress };
  // Only a trial comes without a lock, and it takes none.
  const address: TableAddress = {
    location: order.path,
    lock: order.lock ?? { provider: 'none' },
    writer: order.writer,
  };
  if (order.steps.includes('free-lock')) await recoverLock(address, run);
  if (!order.steps.includes('serve')) return { kind: 'skipped', reason: 'Nothing was left to do.' };
  try {
    const pool = linkedPool(order.shareAboveBytes ?? Infinity, request, signal);
    return await withCleanRefusals(() => runJobService(order, openTableHandle(address), run, pool));
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return jobOutcomeOfError(error);
  }
}

/**
 * Frees the writers' lock if a process died at its commit and still holds it. Taking the lock frees it, and
 * also cleans up whatever else the process left.
 */
async function recoverLock(address: TableAddress, run: RunOptions): Promise<void> {
  try {
    const opened = openTableHandle(address);
    const table = await openTableOf(opened, { forHudi: true });
    await recoverAbandonedLock(table, {
      ...run,
      ...opened,
      timing: { lockTimeoutMs: LOCK_RECOVERY_TIMEOUT_MS },
    });
  } catch (error) {
    run.onProgress?.(`Left for the next run to clean up: ${messageOf(error)}`);
  }
}
