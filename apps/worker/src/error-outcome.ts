import type { AttemptOutcome } from '@laketender/contracts';
import {
  HungMountError,
  LaketenderError,
  LockError,
  messageOf,
  RefusedError,
  StorageError,
  WritersBusyError,
} from '@laketender/table-format';

export const REFUSED = 'Refused: ';

export function outcomeOfError(error: unknown): AttemptOutcome {
  if (error instanceof RefusedError) return { kind: 'skipped', reason: REFUSED + error.message };
  if (error instanceof WritersBusyError) return { kind: 'skipped', reason: error.message };
  const mayPass =
    !(error instanceof LaketenderError) ||
    [StorageError, HungMountError, LockError].some((kind) => error instanceof kind);
  return { kind: 'failed', reason: messageOf(error), retryable: mayPass };
}
