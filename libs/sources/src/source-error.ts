import { LaketenderError, messageOf } from '@laketender/common/errors';

const UNKNOWN_AUTHORITY =
  "Give the certificate of the server's authority, such as MySQL's ca.pem, as tls.ca.";

/** A source cannot be reached or read. The message names the source, and says what to do. */
export class SourceError extends LaketenderError {}

/** Runs `work`, and wraps a client library's error in a `SourceError` that names the source. */
export async function withSourceInErrors<T>(source: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof LaketenderError) throw error;
    const causes = [...new Set(causesOf(error))].join(' ');
    if (/client password must be/.test(causes))
      throw new SourceError(`${source}: it asks for a password, and the source has none.`, { cause: error });
    const advice = /self[- ]signed certificate/.test(causes) ? `. ${UNKNOWN_AUTHORITY}` : '';
    throw new SourceError(`${source}: ${causes}${advice}`, { cause: error });
  }
}

/** Retries and several addresses make trees of errors, whose leaves say what happened. */
function causesOf(error: unknown): string[] {
  const inner = error instanceof AggregateError ? (error.errors as unknown[]) : [];
  if (inner.length > 0) return inner.flatMap(causesOf);
  return [messageOf(error), ...(error instanceof Error && error.cause ? causesOf(error.cause) : [])];
}
