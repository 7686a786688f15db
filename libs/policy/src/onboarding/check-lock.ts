import type { SettingProblem } from '@laketender/contracts/onboarding';
import { featuresOf } from '@laketender/contracts/table-features';
import { lasting, MINUTE } from '../words.ts';
import {
  EXPIRY,
  LOCK,
  lockSettingsOf,
  RETRIES,
  RETRY_INTERVAL,
  RETRY_SETTINGS,
  type SharedLock,
} from './lock-settings.ts';
import { CONCURRENCY_MODE, NON_BLOCKING, OPTIMISTIC } from './names.ts';
import { isOn, mismatch, nameIn, type Pasted, type SettingsRule } from './pasted.ts';

const PROVIDER = `${LOCK}provider`;
const MAX_RETRY_INTERVAL_MS = 500;
const WANTED_WAIT_MS = 10 * MINUTE;
/** A writer that gives up sooner can fail behind one ordinary hold of the lock. */
const MIN_WAIT_MS = MINUTE;

/** The writer must take the same lock as Laketender. */
export const lockProblems: SettingsRule = (pasted, { lock, facts, path: tablePath }, { engine }) => {
  if (lock === null || lock.provider === 'none') {
    const summary = lock
      ? 'The lock "none" says that nothing else writes to the table, and this is a writer.'
      : 'The table has no declared lock.';
    return [
      {
        ...mismatch(pasted, PROVIDER, '', summary),
        fix: "Declare the writers' lock on the table, and check again.",
      },
    ];
  }
  const wanted = lockSettingsOf(lock, engine);
  const differs = (setting: string, value = wanted[setting] ?? ''): SettingProblem =>
    mismatch(
      pasted,
      setting,
      value,
      'The writer would take another lock than we do, so neither would wait for the other.',
    );
  const flinkFolder = `${tablePath}/.hoodie/.aux`;
  // Unless a folder is declared, Laketender takes Flink's default lock as well as Hudi's.
  const takes = (folder: string): boolean =>
    lock.provider === 'filesystem' &&
    (lock.path === undefined
      ? [`${tablePath}/.hoodie`, ...(engine === 'flink' ? [flinkFolder] : [])]
      : [lock.path]
    )
      .map(folderOf)
      .includes(folderOf(folder));
  if (engine === 'flink' && takesFlinksDefault(pasted, facts.tableVersion) && takes(flinkFolder)) {
    const summary =
      "The job takes Flink's default lock, and so do we. But that lock ignores the retry settings, and gives up within 6 s on Hudi 1.2. No Spark writer takes it.";
    return [mismatch(pasted, PROVIDER, wanted[PROVIDER] ?? '', summary, 'warning')];
  }
  if (pasted.get(PROVIDER) !== wanted[PROVIDER]) return [differs(PROVIDER)];
  if (lock.provider === 'storage') return [];
  if (lock.provider === 'zookeeper')
    return zooKeeperDifferences(pasted, lock).map((name) => differs(`${LOCK}zookeeper.${name}`));
  const setting = `${LOCK}filesystem.path`;
  if (!takes(pasted.get(setting) || `${tablePath}/.hoodie`))
    return [differs(setting, lock.path ?? `${tablePath}/.hoodie`)];
  if (Number(pasted.get(EXPIRY)) > 0) return [];
  const summary = 'The lock file of a job that is killed never expires, and blocks its restart.';
  return [mismatch(pasted, EXPIRY, wanted[EXPIRY] ?? '', summary, engine === 'flink' ? 'error' : 'warning')];
};

/** The writer must retry the lock at short intervals, and keep retrying for a long time. */
export const retryProblems: SettingsRule = (pasted, { lock }) => {
  if (lock === null || lock.provider === 'none' || !pasted.has(PROVIDER)) return [];
  const malformed = Object.entries(RETRY_SETTINGS)
    .filter(([setting]) => !/^\d{1,9}$/.test(pasted.get(setting) ?? '0'))
    .map(([setting, value]) => mismatch(pasted, setting, value, 'Hudi takes only a whole number here.'));
  if (malformed.length > 0) return malformed;
  const problems: SettingProblem[] = [];
  const intervalMs = Number(pasted.get(RETRY_INTERVAL) ?? 5000);
  // Only the file lock fails an attempt at once. The other providers wait during each attempt.
  const isFile = lock.provider === 'filesystem';
  const tryMs = isFile ? 0 : Number(pasted.get(`${LOCK}wait_time_ms`) ?? MINUTE);
  const waitMs = Number(pasted.get(RETRIES) ?? 50) * (intervalMs + tryMs);
  if (isFile && intervalMs > MAX_RETRY_INTERVAL_MS) {
    const summary = `A writer that finds the lock taken sleeps for ${intervalMs} ms, which is longer than we mostly hold it.`;
    problems.push(mismatch(pasted, RETRY_INTERVAL, RETRY_SETTINGS[RETRY_INTERVAL], summary, 'warning'));
  }
  if (waitMs < WANTED_WAIT_MS) {
    const summary = `The writer gives up on the lock after ${lasting(waitMs)}. Its write then fails${isFile ? ", and it deletes the holder's lock" : ''}.`;
    const retries = Math.ceil(WANTED_WAIT_MS / Math.max(1, Math.min(intervalMs + tryMs, 100)));
    problems.push(
      mismatch(pasted, RETRIES, String(retries), summary, waitMs < MIN_WAIT_MS ? 'error' : 'warning'),
    );
  }
  return problems;
};

/**
 * Whether the job takes Flink's default lock. Flink locks only if it shares the table or keeps a metadata
 * table, which it does by default from Hudi 1.0 on.
 */
function takesFlinksDefault(pasted: Pasted, tableVersion: number): boolean {
  const isShared = [OPTIMISTIC, NON_BLOCKING].includes(pasted.get(CONCURRENCY_MODE)?.toLowerCase() ?? '');
  const metadata = nameIn(pasted, 'metadata.enabled', 'hoodie.metadata.enable');
  return (
    !pasted.has(PROVIDER) &&
    (isShared || isOn(pasted, metadata, featuresOf(tableVersion).writers.flinkEnablesMetadataTable))
  );
}

function zooKeeperDifferences(
  pasted: Pasted,
  { servers, path }: Extract<SharedLock, { provider: 'zookeeper' }>,
): string[] {
  const given = (name: string): string | undefined => pasted.get(`${LOCK}zookeeper.${name}`);
  const [, hosts = '', chroot = ''] = /^([^/]*)(.*)$/s.exec(given('url') ?? '') ?? [];
  // Any server of an ensemble leads to the same locks.
  const isShared = hosts
    .split(',')
    .map((host) => (host.includes(':') ? host : `${host}:${given('port') ?? 2181}`))
    .some((host) => servers.toLowerCase().split(',').includes(host.trim().toLowerCase()));
  if (!isShared || (path === undefined && chroot !== '')) return ['url'];
  if (path === undefined) return [];
  if (`${chroot}${given('base_path') ?? ''}` !== path.slice(0, path.lastIndexOf('/'))) return ['base_path'];
  return path.endsWith(`/${given('lock_key') ?? pasted.get('hoodie.table.name') ?? ''}`) ? [] : ['lock_key'];
}

function folderOf(path: string): string {
  return path.replace(/^file:\/*/, '/').replace(/(?<!\/)\/+$/, '');
}
