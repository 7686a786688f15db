import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { BatchOrder } from '@laketender/contracts/batch-work';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { runBatch } from '@laketender/services/service/run-batch';
import { openWritableStorage } from '@laketender/storage/open-storage';

export async function runBatchOrder(
  { path, memoryBytes = DEFAULT_MEMORY_BYTES, ...batch }: BatchOrder,
  signal: AbortSignal,
): Promise<AttemptOutcome> {
  try {
    await runBatch(openWritableStorage(path), batch, { memoryBytes, signal });
    return { kind: 'succeeded', reason: 'Its files are verified and published.' };
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return { kind: 'failed', reason: messageOf(error), retryable: false };
  }
}
