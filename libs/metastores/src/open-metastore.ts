import type { MetastoreSettings } from '@laketender/contracts/metastores';
import { metastoreServersIn } from '@laketender/hadoop/hive/address';
import { checkAwsCredentials } from '@laketender/storage/aws/credentials';
import { awsSettingsOf, GlueCatalog } from './glue-catalog.ts';
import { HiveMetastore } from './hive-metastore.ts';
import type { Metastore } from './metastore.ts';

/** The part of the server's security policy that says which hosts it may call. */
interface HostPolicy {
  checkServers(servers: string): void;
  checkUrl(url: string): void;
}

/** Refuses settings that cannot work, or that name a host which the policy does not allow. */
export function checkMetastore(settings: MetastoreSettings, hosts: HostPolicy): void {
  if (settings.kind === 'hive') return hosts.checkServers(metastoreServersIn(settings.uris).join(','));
  checkAwsCredentials(awsSettingsOf(settings));
  if (settings.endpoint !== undefined) hosts.checkUrl(settings.endpoint);
}

/** Connects at the first call. */
export function openMetastore(settings: MetastoreSettings, hosts: HostPolicy): Metastore {
  checkMetastore(settings, hosts);
  return settings.kind === 'hive' ? new HiveMetastore(settings) : new GlueCatalog(settings);
}
