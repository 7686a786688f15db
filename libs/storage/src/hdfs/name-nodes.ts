import { listIn, readHadoopConfiguration, type HadoopConfiguration } from '@laketender/hadoop/configuration';
import type { StorageSettings } from '../settings.ts';
import type { HdfsUrl } from './url.ts';

export interface NameNodes {
  /** The HTTP addresses of a cluster's name nodes, of which one is active. */
  urls: URL[];
  /** False if nothing but the table's URL says where they are. */
  isConfigured: boolean;
}

const DEFAULT_PORTS = { http: '9870', https: '9871' };

/** Finds a cluster's name nodes in the settings, else in Hadoop's configuration, else at the URL's own host. */
export async function nameNodesOf(
  { scheme, authority }: Omit<HdfsUrl, 'path'>,
  settings: StorageSettings,
): Promise<NameNodes> {
  if (settings.nameNodes)
    return { urls: listIn(settings.nameNodes).map((url) => new URL(url)), isConfigured: true };
  const configuration = await readHadoopConfiguration();
  const isSecure =
    scheme === 'hdfs' ? configuration.get('dfs.http.policy') === 'HTTPS_ONLY' : scheme === 'swebhdfs';
  const protocol = isSecure ? 'https' : 'http';
  const [host = '', port] = authority.split(':');
  const configured = configuredAddresses(configuration, authority, protocol);
  // An hdfs:// URL has the port of the name node's RPC server, and not of its HTTP server.
  const own = `${host}:${(scheme !== 'hdfs' && port) || DEFAULT_PORTS[protocol]}`;
  const addresses =
    configured.length > 0 ? configured.map((each) => each.replace(/^0\.0\.0\.0(?=:)/, host)) : [own];
  return {
    urls: addresses.map((address) => new URL(`${protocol}://${address}`)),
    isConfigured: configured.length > 0,
  };
}

/** Returns the HTTP addresses of the name service that the authority names, or to which its name node belongs. */
function configuredAddresses(
  configuration: HadoopConfiguration,
  authority: string,
  protocol: string,
): string[] {
  const addressesOf = (suffixes: string[], kind: string): string[] =>
    suffixes.flatMap((suffix) => configuration.get(`dfs.namenode.${kind}-address${suffix}`) ?? []);
  const isNamedIn = (suffixes: string[]): boolean =>
    [...addressesOf(suffixes, 'rpc'), ...addressesOf(suffixes, protocol)].includes(authority);
  for (const service of listIn(configuration.get('dfs.nameservices'))) {
    const nodes = listIn(configuration.get(`dfs.ha.namenodes.${service}`));
    const suffixes = nodes.length > 0 ? nodes.map((node) => `.${service}.${node}`) : [`.${service}`];
    if (service === authority || isNamedIn(suffixes)) return addressesOf(suffixes, protocol);
  }
  const isDefault = configuration.get('fs.defaultFS')?.replace(/\/$/, '') === `hdfs://${authority}`;
  return isDefault || isNamedIn(['']) ? addressesOf([''], protocol) : [];
}
