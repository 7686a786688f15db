import {
  DamagedFileError,
  HeldError,
  NotATableError,
  RefusedError,
  TableBusyError,
  UnsupportedError,
} from '@laketender/common/errors';
import type { JobCode } from '@laketender/contracts/job-codes';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { LockError } from '@laketender/locks/lock';
import { StoppedError } from '@laketender/storage/clean-refusals';
import { StorageError } from '@laketender/storage/storage-error';
import { WritersBusyError } from '@laketender/table-format/transaction/writes-in-flight';
import { outcomeOfError } from './error-outcome.ts';

/**
 * Maps error classes to job codes. The first match wins, so each class comes before those that it extends.
 */
const CODES: [abstract new (...parts: never[]) => Error, JobCode][] = [
  [TableBusyError, 'table-busy'],
  [WritersBusyError, 'table-busy'],
  [UnsupportedError, 'unsupported'],
  [HeldError, 'held'],
  [RefusedError, 'refused'],
  [DamagedFileError, 'damaged'],
  [NotATableError, 'not-a-table'],
  [StorageError, 'storage'],
  [LockError, 'lock'],
];

/** A job is skipped only if it can run once the table is less busy. Any other refusal fails it. */
export function jobOutcomeOfError(error: unknown): AttemptOutcome {
  const cause = error instanceof StoppedError ? error.cause : error;
  const code = CODES.find(([kind]) => cause instanceof kind)?.[1] ?? 'error';
  const outcome = { ...outcomeOfError(error), result: { code } };
  return outcome.kind === 'skipped' && code !== 'table-busy'
    ? { ...outcome, kind: 'failed', retryable: false }
    : outcome;
}
