import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { RefreshOrder, SourceRenames } from '@laketender/contracts/derived-work';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { refreshDerived } from '@laketender/query/derived-table/refresh';

export async function runRefresh(
  { path, writer, ...order }: RefreshOrder,
  signal: AbortSignal,
  onProgress: (message: string) => void,
  reportRenames: (found: SourceRenames) => Promise<unknown>,
): Promise<AttemptOutcome> {
  try {
    const refresh = await refreshDerived(path, {
      ...order,
      timezone: writer.timezone,
      index: writer.index,
      signal,
      onProgress,
      onRenames: (source, renames) => reportRenames({ source, renames }),
    });
    return { kind: 'succeeded', reason: refresh.reason, refresh };
  } catch (error) {
    if (!(error instanceof LaketenderError) && !signal.aborted) console.error(error);
    return { kind: 'failed', reason: messageOf(error), retryable: true };
  }
}
