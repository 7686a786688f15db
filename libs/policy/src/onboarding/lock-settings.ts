import type { Lock } from '@laketender/contracts/tables';
import type { WriterEngine } from '@laketender/contracts/writer-profile';

export const LOCK = 'hoodie.write.lock.';
export const RETRY_INTERVAL = `${LOCK}client.wait_time_ms_between_retry`;
export const RETRIES = `${LOCK}client.num_retries`;
export const EXPIRY = `${LOCK}filesystem.expire`;
const PROVIDERS = 'org.apache.hudi.client.transaction.lock.';

export type SharedLock = Exclude<Lock, { provider: 'none' }>;

/**
 * By default a blocked writer sleeps 5 s between attempts, which is longer than Laketender holds the lock.
 * And a writer that gives up deletes the holder's lock file. So these settings retry every 100 ms, for 10
 * minutes.
 */
export const RETRY_SETTINGS = { [RETRY_INTERVAL]: '100', [RETRIES]: '6000' };

export function lockSettingsOf(lock: SharedLock, engine: WriterEngine): Record<string, string> {
  const provider = (name: string): Record<string, string> => ({
    [`${LOCK}provider`]: `${PROVIDERS}${name}LockProvider`,
  });
  if (lock.provider === 'storage') return provider('StorageBased');
  if (lock.provider === 'filesystem') {
    return {
      ...provider('FileSystemBased'),
      ...(lock.path !== undefined && { [`${LOCK}filesystem.path`]: lock.path }),
      // In minutes. Without an expiry, the lock file of a killed job blocks its restart. Flink's own default
      // lock expires after 1 minute.
      [EXPIRY]: engine === 'flink' ? '1' : '5',
    };
  }
  const servers = {
    [`${LOCK}zookeeper.url`]: lock.servers,
    [`${LOCK}zookeeper.port`]: /:(\d+)/.exec(lock.servers)?.[1] ?? '2181',
  };
  if (lock.path === undefined) return { ...provider('ZookeeperBasedImplicitBasePath'), ...servers };
  const cut = lock.path.lastIndexOf('/');
  return {
    ...provider('ZookeeperBased'),
    ...servers,
    [`${LOCK}zookeeper.base_path`]: lock.path.slice(0, cut),
    [`${LOCK}zookeeper.lock_key`]: lock.path.slice(cut + 1),
  };
}
