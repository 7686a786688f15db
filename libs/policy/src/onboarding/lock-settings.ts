import type { WriterEngine } from '@laketender/contracts/writer-profile';
import { LOCK_PREFIX } from '@laketender/locks/hudi-settings';
import { lockProviderOf, type LockSpec } from '@laketender/locks/lock-spec';

export const RETRY_INTERVAL = `${LOCK_PREFIX}client.wait_time_ms_between_retry`;
export const RETRIES = `${LOCK_PREFIX}client.num_retries`;

export type SharedLock = Exclude<LockSpec, { provider: 'none' }>;

/**
 * By default a blocked writer sleeps 5 s between attempts, which is longer than Laketender holds the lock.
 * And a writer that gives up deletes the holder's lock file. So these settings retry every 100 ms, for 10
 * minutes.
 */
export const RETRY_SETTINGS = { [RETRY_INTERVAL]: '100', [RETRIES]: '6000' };

export function lockSettingsOf(lock: SharedLock, engine: WriterEngine): Record<string, string> {
  return lockProviderOf(lock).writers?.settings(lock, { isFlink: engine === 'flink' }) ?? {};
}

export function lockNotesOf(lock: SharedLock): string[] {
  return lockProviderOf(lock).writers?.notes(lock) ?? [];
}
