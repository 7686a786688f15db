import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { messageOf } from '@laketender/common/errors';
import type { RedisAddress, RedisSettings } from '@laketender/store/connection/redis-connection';
import { listIn, SettingError, timeoutIn } from './variables.ts';

const ADDRESS = /^(?:\[(?<ipv6>[\da-f:.]+)\]|(?<name>[\w.-]+)):(?<port>\d{1,5})$/i;

/** Reads the variables that go with REDIS_URL. */
export function readRedisSettings(url: string): RedisSettings {
  const sentinels = addressesIn('LAKETENDER_REDIS_SENTINELS');
  const clusterNodes = addressesIn('LAKETENDER_REDIS_CLUSTER_NODES');
  if (sentinels && clusterNodes)
    throw new SettingError('Set LAKETENDER_REDIS_SENTINELS or LAKETENDER_REDIS_CLUSTER_NODES, not both.');
  return {
    timeoutMs: timeoutIn('LAKETENDER_REDIS_TIMEOUT_SECONDS'),
    ca: certificatesFor(url),
    sentinels,
    sentinelPassword: process.env.LAKETENDER_REDIS_SENTINEL_PASSWORD || undefined,
    clusterNodes,
  };
}

/** Reads a list of HOST:PORT. The error quotes no entry, since a URL given by mistake may hold a password. */
function addressesIn(variable: string): RedisAddress[] | undefined {
  const addresses = listIn(variable)?.map((entry) => {
    const { ipv6, name, port } = ADDRESS.exec(entry)?.groups ?? {};
    const host = ipv6 ?? name;
    if (host === undefined || Number(port) < 1 || Number(port) > 65_535)
      throw new SettingError(`${variable} must be HOST:PORT[,HOST:PORT].`);
    return { host, port: Number(port) };
  });
  return addresses?.length ? addresses : undefined;
}

function certificatesFor(url: string): string | undefined {
  const file = process.env.LAKETENDER_REDIS_CA_FILE;
  if (!file) return undefined;
  if (!url.startsWith('rediss:'))
    throw new SettingError('LAKETENDER_REDIS_CA_FILE needs a REDIS_URL that starts with rediss://.');
  try {
    const pem = readFileSync(file, 'utf8');
    // Parsed only to validate it: TLS would accept any text, and then trust no certificate.
    new X509Certificate(pem);
    return pem;
  } catch (cause) {
    throw new SettingError(
      `LAKETENDER_REDIS_CA_FILE: cannot read a PEM certificate from ${file}: ${messageOf(cause)}`,
      { cause },
    );
  }
}
