import { errorCodeOf, isUnreachable, LaketenderError, messageOf } from '@laketender/common/errors';
import { codedError, missingError } from '../object-store/errors.ts';

/** The HTTP status with which the store refused a request. */
export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } } | null)?.$metadata?.httpStatusCode;
}

export function isNamed(error: unknown, ...names: string[]): boolean {
  return error instanceof Error && names.includes(error.name);
}

/**
 * Whether the error says that the object does not exist. The response to a HEAD has no body, so its error is
 * only named `NotFound`.
 */
export function isMissing(error: unknown): boolean {
  return isNamed(error, 'NoSuchKey', 'NotFound');
}

/** Replaces the SDK's error for a failed request with one that says the cause, and what to do about it. */
export async function withPlainCause<T>(request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    throw error instanceof LaketenderError ? error : plainCauseOf(error);
  }
}

function plainCauseOf(error: unknown): unknown {
  if (isMissing(error)) return missingError(error);
  const words = error instanceof Error && wordsFor(error);
  return words ? codedError(errorCodeOf(error) ?? error.name, words, error) : error;
}

function wordsFor(error: Error): string | undefined {
  const status = statusOf(error);
  const { credentialsOrigin } = error as { credentialsOrigin?: string };
  const credentials = `AWS credentials${credentialsOrigin ? ` of ${credentialsOrigin}` : ''}`;
  if (isNamed(error, 'NoSuchBucket')) return 'the bucket does not exist';
  if (isNamed(error, 'CredentialsProviderError')) {
    return `no AWS credentials were found. Give the storage a key, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (${error.message})`;
  }
  if (isNamed(error, 'InvalidAccessKeyId', 'SignatureDoesNotMatch', 'ExpiredToken', 'InvalidToken')) {
    return `the store rejects the ${credentials} (${error.name})${answerIn(error)}`;
  }
  if (isNamed(error, 'RequestTimeTooSkewed')) return "this machine's clock is too far from the store's";
  if (status === 403)
    return `access is denied. Check the ${credentials} and the bucket's policy${answerIn(error)}`;
  if (status === 301) return 'the bucket is in another region. Set AWS_REGION';
  if (isNamed(error, 'TimeoutError') || isUnreachable(error)) {
    const detail = messageOf(error) || errorCodeOf(error);
    return `the store cannot be reached (${detail}). Check AWS_ENDPOINT_URL and the network`;
  }
  if (errorCodeOf(error) === 'ERR_INVALID_URL')
    return 'AWS_ENDPOINT_URL is not a URL such as http://HOST:PORT';
  return status === undefined ? undefined : `the store answered ${status} ${error.name}: ${error.message}`;
}

/**
 * Quotes the store's own message, which names the missing permission, key or policy. The response to a HEAD
 * has no message.
 */
function answerIn({ name, message }: Error): string {
  return /^(Unknown(Error)?)?$/.test(message) ? '' : `. The store said: ${name}: ${message}`;
}
