import { NotATableError } from '@laketender/common/errors';
import { schemeOf } from '../scheme.ts';
import { splitUrl } from '../url.ts';

export interface AzureContainer {
  /** The container's canonical URL. Its scheme says which of Hadoop's two drivers the writers use. */
  url: string;
  container: string;
  account: string;
  /** The account's host in `url`, by which Hadoop finds its settings. */
  host: string;
  /** The URL of the account's Blob service, which serves a Data Lake account too. */
  endpoint: string;
}

/** Only Azure's own domains, since a request carries a token that is good for any account. */
const AUTHORITY =
  /^([a-z0-9][a-z0-9-]{1,62})@([a-z0-9]{3,24})\.(?:dfs|blob)\.(core\.(?:windows\.net|chinacloudapi\.cn|usgovcloudapi\.net))$/;

export function parseAzureUrl(url: string): AzureContainer & { prefix: string } {
  const { authority, path: prefix } = splitUrl(url, 'Azure');
  const [, container, account = '', domain] = AUTHORITY.exec(authority.toLowerCase()) ?? [];
  const [scheme, service] = schemeOf(url)!.startsWith('abfs') ? ['abfss', 'dfs'] : ['wasbs', 'blob'];
  if (container === undefined) {
    throw new NotATableError(
      `A URL of Azure must be of the form ${scheme}://CONTAINER@ACCOUNT.${service}.core.windows.net/PATH.`,
    );
  }
  const host = `${account}.${service}.${domain}`;
  return {
    url: `${scheme}://${container}@${host}`,
    container,
    account,
    host,
    endpoint: `https://${account}.blob.${domain}`,
    prefix,
  };
}
