import { statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { messageOf } from '@laketender/common/errors';
import { Watches } from '@laketender/observer/watches';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { TableRoots } from '@laketender/security/table-roots';
import { normalizeLocation, storageProviderOf } from '@laketender/storage/location';
import type { StoreOptions } from '@laketender/store/store';
import { readRedisSettings } from './redis-settings.ts';
import { listIn, SettingError, wholeNumberIn } from './variables.ts';

export interface Environment {
  roots: TableRoots;
  outbound: OutboundHosts;
  watches: Watches;
  observeEveryMs: number;
  leaseMs: number;
  projectionsFolder: string | undefined;
}

/**
 * Reads the variables that every role shares. Only `up` has a data folder, and may do without table roots.
 */
export function readEnvironment(embedded?: { dataFolder: string; onLoopback: boolean }): Environment {
  const given = tableRoots();
  if (!given && !embedded) {
    throw new SettingError(
      'Set LAKETENDER_TABLE_ROOTS to the folders and S3 prefixes that hold your tables and their locks.',
    );
  }
  const roots = given ?? (embedded?.onLoopback ? undefined : []);
  const outbound = outboundHosts();
  const allowed = new TableRoots(roots && embedded ? [...roots, embedded.dataFolder] : roots, outbound);
  return {
    roots: allowed,
    watches: new Watches(allowed, {
      timeoutMs: wholeNumberIn('LAKETENDER_OBSERVE_LIMIT_SECONDS', { fallback: 60, min: 1 }) * 1000,
      cacheBytes: wholeNumberIn('LAKETENDER_OBSERVE_CACHE_MIB', { fallback: 96, min: 1 }) * 2 ** 20,
    }),
    outbound,
    observeEveryMs: wholeNumberIn('LAKETENDER_OBSERVE_SECONDS', { fallback: 30, min: 1 }) * 1000,
    leaseMs: wholeNumberIn('LAKETENDER_LEASE_SECONDS', { fallback: 30, min: 3 }) * 1000,
    projectionsFolder:
      process.env.LAKETENDER_PROJECTIONS_FOLDER?.replace(/\/+$/, '') ||
      (embedded && join(embedded.dataFolder, 'projections')),
  };
}

export function serverUrls(): Pick<StoreOptions, 'databaseUrl' | 'redisUrl' | 'redisSettings'> {
  const urls = {
    databaseUrl: url('DATABASE_URL', /^postgres(ql)?:\/\//, 'postgresql://host:5432/laketender'),
    redisUrl: url('REDIS_URL', /^rediss?:\/\//, 'redis://host:6379'),
  };
  return { ...urls, redisSettings: readRedisSettings(urls.redisUrl) };
}

function tableRoots(): string[] | undefined {
  const list = process.env.LAKETENDER_TABLE_ROOTS;
  // An empty value allows no root, so that a template which came out blank does not open the whole disk.
  if (list === undefined) return undefined;
  const entries = list.split(',').map((entry) => entry.trim());
  return entries.filter(Boolean).map((entry) => {
    try {
      return tableRoot(entry);
    } catch (cause) {
      throw new SettingError(`LAKETENDER_TABLE_ROOTS: ${messageOf(cause)}`, { cause });
    }
  });
}

function tableRoot(entry: string): string {
  const root = normalizeLocation(entry);
  if (!storageProviderOf(root).isLocal) return root;
  const isRelative = !isAbsolute(entry) && !entry.startsWith('file:/');
  if (isRelative || statSync(root, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new Error(`${entry} is not the absolute path of a folder, or an S3 URL.`);
  }
  return root;
}

function outboundHosts(): OutboundHosts {
  try {
    return new OutboundHosts(listIn('LAKETENDER_OUTBOUND_HOSTS'));
  } catch (cause) {
    throw new SettingError(`LAKETENDER_OUTBOUND_HOSTS: ${messageOf(cause)}`, { cause });
  }
}

/** Reads a URL from a variable. The error never quotes the value, since it may hold a password. */
function url(name: string, shape: RegExp, example: string): string {
  const text = process.env[name];
  if (text && shape.test(text)) return text;
  throw new SettingError(`Set ${name} to a URL such as ${example}. \`laketender up\` needs no servers.`);
}
