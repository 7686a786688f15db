/** An error with a known cause. Its message says which table or file, what is wrong, and what to do. */
export class LaketenderError extends Error {
  readonly exitStatus: number = 1;

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** The operation was refused because it is unsupported or unsafe. Nothing was written. */
export class RefusedError extends LaketenderError {
  override readonly exitStatus = 3;
}

/**
 * A refusal because we lack a feature that Hudi's own code has, not for safety. The Spark engine can do the
 * work.
 */
export class UnsupportedError extends RefusedError {}

/** A temporary refusal, which lasts until a write or a service that is in flight has ended. */
export class TableBusyError extends RefusedError {}

/** A refusal because the doctor found a fault that the work would make worse or permanent. */
export class HeldError extends RefusedError {}

export class NotATableError extends LaketenderError {}

export class DamagedFileError extends LaketenderError {
  readonly file: string;

  constructor(file: string, cause: string, options?: ErrorOptions) {
    super(`${file} is damaged: ${cause}`, options);
    this.file = file;
  }
}

export function errorCodeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

const UNREACHABLE = /^(ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|EPIPE)$/;

/** Whether a connection could not be made, or broke. */
export function isUnreachable(error: unknown): boolean {
  return UNREACHABLE.test(errorCodeOf(error) ?? '');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Runs a parser over a file's bytes, and reports any unexpected error as a `DamagedFileError` for that file.
 */
export function parsing<T>(file: string, what: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (error instanceof LaketenderError) throw error;
    throw new DamagedFileError(file, `${what} does not parse (${messageOf(error)})`, { cause: error });
  }
}
