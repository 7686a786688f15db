import { LaketenderError, messageOf, RefusedError } from '@laketender/common/errors';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { LockError } from '@laketender/locks/lock';
import { HungMountError } from '@laketender/storage/local/mount-thread-limiter';
import { StorageError } from '@laketender/storage/storage-error';
import { WritersBusyError } from '@laketender/table-format/transaction/writes-in-flight';

export const REFUSED = 'Refused: ';

export function outcomeOfError(error: unknown): AttemptOutcome {
  if (error instanceof RefusedError) return { kind: 'skipped', reason: REFUSED + error.message };
  if (error instanceof WritersBusyError) return { kind: 'skipped', reason: error.message };
  const mayPass =
    !(error instanceof LaketenderError) ||
    [StorageError, HungMountError, LockError].some((kind) => error instanceof kind);
  return { kind: 'failed', reason: messageOf(error), retryable: mayPass };
}
