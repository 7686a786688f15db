import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, NotATableError, RefusedError } from '@laketender/common/errors';

/** `prefix` has no slash at either end, and is empty for the whole bucket. */
export type Location = { kind: 'local'; folder: string } | { kind: 's3'; bucket: string; prefix: string };

/**
 * Returns the canonical form of a location: an absolute folder, or `s3://BUCKET/PREFIX`, with no slash at the
 * end. It touches no storage, so it follows no links.
 */
export function normalizeLocation(location: string): string {
  const parsed = parseLocation(location);
  if (parsed.kind === 'local') return parsed.folder;
  return parsed.prefix === '' ? `s3://${parsed.bucket}` : `s3://${parsed.bucket}/${parsed.prefix}`;
}

/**
 * Parses a folder, or a `file:`, `s3:` or `s3a:` URL. Refuses any other scheme, and names it in the error.
 */
export function parseLocation(location: string): Location {
  if (location === '') throw new NotATableError('The path of the table is empty.');
  const scheme = /^([a-z][a-z0-9+.-]+):\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === undefined) return { kind: 'local', folder: resolve(location) };
  if (scheme === 'file') return { kind: 'local', folder: folderOfUrl(location) };
  if (scheme === 's3' || scheme === 's3a') return parseS3Url(location);
  throw new RefusedError(
    `${location}: ${scheme}:// storage is not supported. Give a folder, or a file://, s3:// or s3a:// URL.`,
  );
}

function folderOfUrl(url: string): string {
  try {
    return resolve(fileURLToPath(url));
  } catch (error) {
    throw new NotATableError(`${url} is not a valid file URL: ${messageOf(error)}`, { cause: error });
  }
}

/** As in Hadoop, the path is taken as it stands: `%`, `?` and `#` are parts of the key. */
function parseS3Url(url: string): Location {
  const [, bucket = '', path = ''] = /^\w+:\/\/([^/]*)(.*)$/s.exec(url) ?? [];
  // A secret key can hold a slash, and must stay out of our messages.
  if (bucket.includes('@') || (bucket.includes(':') && path.includes('@'))) {
    throw new NotATableError('An S3 URL must hold no credentials. Give them in the AWS variables.');
  }
  if (!/^[a-z0-9][\w.-]*$/i.test(bucket)) {
    throw new NotATableError(`${url} names no valid bucket. Give s3://BUCKET/PATH.`);
  }
  const parts = path.split('/').filter((part) => part !== '');
  if (parts.some((part) => part === '.' || part === '..' || part.includes('\0'))) {
    throw new NotATableError(`${url} is not a valid S3 URL: its path must have no ".", ".." or NUL.`);
  }
  return { kind: 's3', bucket, prefix: parts.join('/') };
}
