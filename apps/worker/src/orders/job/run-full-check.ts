import { setPriority } from 'node:os';
import type { AttemptOutcome, FullCheckOrder } from '@laketender/contracts/job-work';
import { runDiagnosis } from '@laketender/services/doctor/diagnose';
import { openReadHandle } from '@laketender/services/service/table-handle';
import { outcomeOfError } from '../../process/error-outcome.ts';

/** A data file can be this much older than its commit, and is only checked once it has been committed. */
const MAX_WRITE_DURATION_MS = 24 * 3_600_000;
const LOWEST_PRIORITY = 19;

export async function runFullCheck(order: FullCheckOrder, signal: AbortSignal): Promise<AttemptOutcome> {
  const { path, circumstances, settled, memoryBytes } = order;
  setPriority(LOWEST_PRIORITY);
  const startedAt = Date.now();
  try {
    const options = { ...circumstances, ...settled, memoryBytes, signal, skipsQuickChecks: true };
    const table = openReadHandle({
      location: path,
      writer: { ...circumstances.writer, timezone: circumstances.timezone },
    });
    const { findings, unchecked, counted, unique } = await runDiagnosis(table, options);
    const isWhole = [...findings, ...unchecked].every(({ rule }) => rule !== 'damaged-file');
    const wholeBeforeMs = isWhole ? startedAt - MAX_WRITE_DURATION_MS : settled.wholeBeforeMs;
    const diagnosis = { findings, unchecked, settled: { counted, unique, wholeBeforeMs } };
    return { kind: 'succeeded', reason: 'The table was examined.', diagnosis };
  } catch (error) {
    return outcomeOfError(error);
  }
}
