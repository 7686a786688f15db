import { NotATableError } from '@laketender/common/errors';

/**
 * Splits a URL into its authority and its path, which has no slash at either end. As in Hadoop, the path is
 * taken as it stands: `%`, `?` and `#` are parts of a name. `storage` names the kind of URL in errors.
 */
export function splitUrl(url: string, storage: string): { authority: string; path: string } {
  const [, authority = '', path = ''] = /^[\w+.-]+:(?:\/\/([^/]*))?(.*)$/s.exec(url) ?? [];
  const parts = path.split('/').filter((part) => part !== '');
  if (parts.some((part) => part === '.' || part === '..' || part.includes('\0'))) {
    throw new NotATableError(`${url} is not a valid ${storage} URL: its path must have no ".", ".." or NUL.`);
  }
  return { authority, path: parts.join('/') };
}

/** Splits the URL of a bucket's prefix. `prefix` is empty for the whole bucket. */
export function parseBucketUrl(
  url: string,
  storage: string,
  scheme: string,
): { bucket: string; prefix: string } {
  // A secret key can hold a slash, and must stay out of our messages.
  if (/^\w+:\/\/([^/]*@|[^/]*:.*@)/s.test(url)) {
    throw new NotATableError(
      `A URL of ${storage} must hold no credentials. Give them in the storage's settings.`,
    );
  }
  const { authority: bucket, path: prefix } = splitUrl(url, storage);
  if (!/^[a-z0-9][\w.-]*$/i.test(bucket)) {
    throw new NotATableError(`${url} names no valid bucket. Give ${scheme}://BUCKET/PATH.`);
  }
  return { bucket, prefix };
}
