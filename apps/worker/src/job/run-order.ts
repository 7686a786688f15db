import type { AttemptOutcome, WorkOrder } from '@laketender/contracts';
import { LaketenderError, messageOf, openForService, openTable } from '@laketender/table-format';
import { outcomeOfError } from '../error-outcome.ts';
import { handle, type Run } from './handlers.ts';

export async function runOrder(
  order: WorkOrder,
  signal: AbortSignal,
  onProgress: (message: string) => void,
): Promise<AttemptOutcome> {
  const { request, requestedBy, path, lock, writer, memoryBytes, circumstances } = order;
  const run: Run = {
    ...{ path, requestedBy, memoryBytes, circumstances, signal, onProgress },
    ...{ timezone: writer.timezone, index: writer.index, writerEngine: writer.engine },
    // Only a trial comes without a lock, and it takes none.
    lock: lock ?? { provider: 'none' },
  };
  if (order.steps.includes('tidy')) await tidy(run);
  if (!order.steps.includes('serve')) return { kind: 'skipped', reason: 'Nothing was left to do.' };
  try {
    return await handle(request, run);
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return outcomeOfError(error);
  }
}

/** A process that died at its commit still holds the writers' lock. Taking it frees it, and sweeps what else was left. */
async function tidy(run: Run): Promise<void> {
  try {
    const session = await openForService(await openTable(run.path, { ...run, forHudi: true }), run);
    await session.exclusively('the tidying', () => Promise.resolve());
  } catch (error) {
    run.onProgress?.(`Left for the next run to tidy: ${messageOf(error)}`);
  }
}
