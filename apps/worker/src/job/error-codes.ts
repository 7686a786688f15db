import type { AttemptOutcome, JobCode } from '@laketender/contracts';
import * as format from '@laketender/table-format';
import { outcomeOfError } from '../error-outcome.ts';

/**
 * Maps error classes to job codes. The first match wins, so each class comes before those that it extends.
 */
const CODES: [abstract new (...parts: never[]) => Error, JobCode][] = [
  [format.TableBusyError, 'table-busy'],
  [format.WritersBusyError, 'table-busy'],
  [format.UnsupportedError, 'unsupported'],
  [format.HeldError, 'held'],
  [format.RefusedError, 'refused'],
  [format.DamagedFileError, 'damaged'],
  [format.NotATableError, 'not-a-table'],
  [format.StorageError, 'storage'],
  [format.LockError, 'lock'],
];

/** A job is skipped only if it can run once the table is less busy. Any other refusal fails it. */
export function jobOutcomeOfError(error: unknown): AttemptOutcome {
  const cause = error instanceof format.StoppedError ? error.cause : error;
  const code = CODES.find(([kind]) => cause instanceof kind)?.[1] ?? 'error';
  const outcome = { ...outcomeOfError(error), result: { code } };
  return outcome.kind === 'skipped' && code !== 'table-busy'
    ? { ...outcome, kind: 'failed', retryable: false }
    : outcome;
}
