import { messageOf } from '@laketender/common/errors';
import { Watches } from '@laketender/observer/watches';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { TableRoots } from '@laketender/security/table-roots';
import type { StoreOptions } from '@laketender/store/store';
import { log } from './log.ts';
import { SettingError } from './setting-error.ts';
import { certificatesIn } from './variable-types.ts';
import { readVariables } from './variables.ts';

/** What the API and the worker both take from the environment. */
export interface Environment {
  roots: TableRoots;
  outbound: OutboundHosts;
  watches: Watches;
  observeEveryMs: number;
  secretKeys: string[];
  discardsUnreadableSecrets: boolean;
  databaseTimeoutMs: number | undefined;
}

/** Only `up`, which passes `embedded`, may do without table roots. */
export function readEnvironment(embedded?: { dataFolder: string; onLoopback: boolean }): Environment {
  const variables = readVariables('service');
  // No child process may inherit the keys.
  delete process.env.LAKETENDER_SECRET_KEY;
  log.level = variables.LAKETENDER_LOG_LEVEL ?? log.level;

  if (!variables.LAKETENDER_TABLE_ROOTS && !embedded)
    throw new SettingError(
      'Set LAKETENDER_TABLE_ROOTS to the folders and prefixes that hold your tables and their locks.',
    );
  const allowed = variables.LAKETENDER_TABLE_ROOTS ?? (embedded?.onLoopback ? undefined : []);
  const outbound = variables.LAKETENDER_OUTBOUND_HOSTS ?? new OutboundHosts(undefined);
  const roots = new TableRoots(allowed && embedded ? [...allowed, embedded.dataFolder] : allowed, outbound);
  const databaseSeconds = variables.LAKETENDER_DATABASE_TIMEOUT_SECONDS;
  return {
    roots,
    outbound,
    watches: new Watches(roots, {
      timeoutMs: variables.LAKETENDER_OBSERVE_LIMIT_SECONDS * 1000,
      cacheBytes: variables.LAKETENDER_OBSERVE_CACHE_MIB * 2 ** 20,
    }),
    observeEveryMs: variables.LAKETENDER_OBSERVE_SECONDS * 1000,
    secretKeys: variables.LAKETENDER_SECRET_KEY ?? [],
    discardsUnreadableSecrets: variables.LAKETENDER_DISCARD_UNREADABLE_SECRETS === 'true',
    databaseTimeoutMs: databaseSeconds && databaseSeconds * 1000,
  };
}

export type Servers = Pick<StoreOptions, 'databaseUrl' | 'redisUrl' | 'redisSettings'>;

export function readServers(): Servers {
  const variables = readVariables('servers');
  const { REDIS_URL: redisUrl, LAKETENDER_REDIS_CA_FILE: caFile } = variables;
  const { LAKETENDER_REDIS_SENTINELS: sentinels = [], LAKETENDER_REDIS_CLUSTER_NODES: clusterNodes = [] } =
    variables;
  if (sentinels.length > 0 && clusterNodes.length > 0)
    throw new SettingError('Set LAKETENDER_REDIS_SENTINELS or LAKETENDER_REDIS_CLUSTER_NODES, not both.');
  const redisSettings = {
    timeoutMs: variables.LAKETENDER_REDIS_TIMEOUT_SECONDS * 1000,
    ca: caFile && certificatesFor(redisUrl, caFile),
    sentinels: sentinels.length > 0 ? sentinels : undefined,
    sentinelPassword: variables.LAKETENDER_REDIS_SENTINEL_PASSWORD,
    clusterNodes,
  };
  return { databaseUrl: variables.DATABASE_URL, redisUrl, redisSettings };
}

function certificatesFor(url: string, file: string): string {
  if (!url.startsWith('rediss:'))
    throw new SettingError('LAKETENDER_REDIS_CA_FILE needs a REDIS_URL that starts with rediss://.');
  try {
    return certificatesIn(file);
  } catch (cause) {
    const message = `LAKETENDER_REDIS_CA_FILE: cannot read a PEM certificate from ${file}: ${messageOf(cause)}`;
    throw new SettingError(message, { cause });
  }
}
