import { errorCodeOf, isUnreachable, LaketenderError, messageOf } from '@laketender/common/errors';
import { codedError } from '../object-store/errors.ts';

interface RestError {
  statusCode?: number;
  /** The response to a HEAD has no body, so only this holds its cause. */
  details?: { errorCode?: string; date?: string };
}

export function statusOf(error: unknown): number | undefined {
  return (error as RestError | null)?.statusCode;
}

/** Azure's name for why it refused a request, such as `BlobNotFound`. */
export function causeOf(error: unknown): string | undefined {
  return (error as RestError | null)?.details?.errorCode ?? errorCodeOf(error);
}

/** Returns the request's result, or null if the blob is missing. A missing container is an error. */
export async function orNull<T>(request: Promise<T>): Promise<T | null> {
  try {
    return await request;
  } catch (error) {
    if (statusOf(error) === 404 && causeOf(error) !== 'ContainerNotFound') return null;
    throw error;
  }
}

/** Replaces the SDK's error, which holds the signed request, with one that says the cause. */
export async function withPlainCause<T>(request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    throw error instanceof LaketenderError ? error : codedError(causeOf(error) ?? 'EIO', wordsFor(error));
  }
}

function wordsFor(error: unknown): string {
  const status = statusOf(error);
  const [message = ''] = messageOf(error).split('\n');
  if (causeOf(error) === 'ContainerNotFound') return 'the container does not exist';
  if (status === 401 || status === 403)
    return `access is denied (${causeOf(error) ?? status}). Check the account's key, or the identity's role on the container`;
  if (isUnreachable(error))
    return `the store cannot be reached (${message}). Check the account's name and the network`;
  return status === undefined ? message : `the store answered ${status} ${causeOf(error)}: ${message}`;
}
