import { errorCodeOf, LaketenderError, messageOf } from '@laketender/common/errors';

/** A storage operation failed, for example on a missing file, a full disk or a denied permission. */
export class StorageError extends LaketenderError {
  /** The system's name for the cause, such as `ENOSPC`. */
  readonly code: string | undefined;

  constructor(action: string, file: string, cause: unknown) {
    const code = errorCodeOf(cause);
    super(`Cannot ${action} ${file}: ${PLAIN_CAUSES.get(code) ?? messageOf(cause)}`, { cause });
    this.code = code;
  }
}

const PLAIN_CAUSES = new Map<string | undefined, string>([
  ['ENOSPC', 'the disk is full (no space left on device)'],
  ['EDQUOT', 'the disk quota is used up'],
  ['ENOENT', 'it does not exist'],
  ['EACCES', 'permission denied'],
  ['EROFS', 'the file system is read-only'],
]);
