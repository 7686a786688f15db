import { RefusedError } from '@laketender/common/errors';
import { ObjectStorage } from '../object-store/object-storage.ts';
import { hadoopSettingsOf, type StorageProvider } from '../provider.ts';
import { requireTogether, type StorageSettings } from '../settings.ts';
import { joinPath } from '../storage.ts';
import { AzureStore } from './azure-store.ts';
import { parseAzureUrl } from './url.ts';

const ABFS = 'org.apache.hadoop.fs.azurebfs';

/** Azure Blob Storage and Data Lake Storage Gen2, both through the Blob service. */
export const azureProvider: StorageProvider = {
  name: 'Azure',
  schemes: ['abfs', 'abfss', 'wasb', 'wasbs'],
  isLocal: false,
  locks: ['storage'],
  fields: [
    {
      name: 'accountKey',
      label: 'Account key',
      hint: "Without a key or a client, the server's own Azure identity is used.",
      type: 'secret',
      variable: 'AZURE_STORAGE_KEY',
    },
    { name: 'tenantId', label: 'Tenant ID', hint: 'Of a service principal.', type: 'text' },
    { name: 'clientId', label: 'Client ID', hint: 'Of a service principal.', type: 'text' },
    { name: 'clientSecret', label: 'Client secret', hint: 'Of a service principal.', type: 'secret' },
    {
      name: 'endpoint',
      label: 'Endpoint',
      hint: "The URL of the account's Blob service, if it is not the usual one.",
      type: 'urls',
      variable: 'AZURE_STORAGE_SERVICE_ENDPOINT',
    },
  ],
  checkSettings(settings) {
    requireTogether(settings, ['tenantId', 'clientId', 'clientSecret']);
    if (settings.accountKey && settings.clientId)
      throw new RefusedError('Give an accountKey or a service principal, not both.');
  },
  normalize(url) {
    const parsed = parseAzureUrl(url);
    return joinPath(parsed.url, parsed.prefix);
  },
  open(location, settings) {
    const parsed = parseAzureUrl(location);
    return new ObjectStorage(new AzureStore(parsed, settings), parsed.prefix);
  },
  failureDomainOf: (location) => `The storage account ${parseAzureUrl(location).account}`,
  hadoop: {
    urlOf: (location) => location,
    spellingsOf: (location) => [location, location.replace('s://', '://')],
    locationsOf: () => [],
    settings: (location, settings) => Promise.resolve(hadoopSettings(parseAzureUrl(location).host, settings)),
    classes: {
      [`${ABFS}.SecureAzureBlobFileSystem`]:
        "Azure needs the hadoop-azure jar that fits Spark's Hadoop: give it with --spark-jar.",
    },
  },
};

function hadoopSettings(
  host: string,
  { accountKey, tenantId, clientId, clientSecret }: StorageSettings,
): Record<string, string> {
  const settings = {
    key: accountKey,
    ...(clientId && {
      'auth.type': 'OAuth',
      'oauth.provider.type': `${ABFS}.oauth2.ClientCredsTokenProvider`,
      'oauth2.client.endpoint': `https://login.microsoftonline.com/${tenantId}/oauth2/token`,
      'oauth2.client.id': clientId,
      'oauth2.client.secret': clientSecret,
    }),
  };
  const ofAccount = Object.entries(settings).map(([name, value]) => [`${name}.${host}`, value] as const);
  return hadoopSettingsOf('fs.azure.account.', Object.fromEntries(ofAccount));
}
