import { NotATableError } from '@laketender/common/errors';

/**
 * Splits an S3 URL. `prefix` has no slash at either end, and is empty for the whole bucket. As in Hadoop, the
 * path is taken as it stands: `%`, `?` and `#` are parts of the key.
 */
export function parseS3Url(url: string): { bucket: string; prefix: string } {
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
  return { bucket, prefix: parts.join('/') };
}
