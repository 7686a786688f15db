import { NotATableError } from '@laketender/common/errors';
import { schemeOf } from '../scheme.ts';
import { splitUrl } from '../url.ts';

export interface HdfsUrl {
  scheme: string;
  /** A name service, or a name node's `HOST` or `HOST:PORT`. */
  authority: string;
  /** Has no slash at either end. */
  path: string;
}

export function parseHdfsUrl(url: string): HdfsUrl {
  const { authority, path } = splitUrl(url, 'HDFS');
  if (authority.includes('@'))
    throw new NotATableError("An HDFS URL must name no user. Give one in the storage's settings.");
  if (!/^[\w.-]+(:\d{1,5})?$/.test(authority)) {
    throw new NotATableError(
      `${url} names no cluster. Give hdfs://NAME_SERVICE/PATH or hdfs://HOST:PORT/PATH.`,
    );
  }
  return { scheme: schemeOf(url)!, authority, path };
}
