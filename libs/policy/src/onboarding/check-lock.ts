import type { SettingProblem } from '@laketender/contracts/onboarding';
import { featuresOf } from '@laketender/contracts/table-features';
import { LOCK_PREFIX, PROVIDER_SETTING } from '@laketender/locks/hudi-settings';
import { lockProviderOf } from '@laketender/locks/lock-spec';
import type { LockMismatch } from '@laketender/locks/provider';
import { formatDuration } from '../format.ts';
import { MINUTE } from '../units.ts';
import { RETRIES, RETRY_INTERVAL, RETRY_SETTINGS } from './lock-settings.ts';
import { isOn, mismatch, nameIn, type PastedSettings, type SettingsRule } from './pasted-settings.ts';
import { CONCURRENCY_MODE, NON_BLOCKING, OPTIMISTIC } from './setting-names.ts';

const OTHER_LOCK = 'The writer would take another lock than we do, so neither would wait for the other.';
const MAX_RETRY_INTERVAL_MS = 500;
const WANTED_WAIT_MS = 10 * MINUTE;
/** A writer that gives up sooner can fail behind one ordinary hold of the lock. */
const MIN_WAIT_MS = MINUTE;

/** The writer must take the same lock as Laketender. */
export const lockProblems: SettingsRule = (pasted, { lock, facts, path: tablePath }, { engine }) => {
  const writers = lock && lockProviderOf(lock).writers;
  if (!writers) {
    const summary = lock
      ? 'The lock "none" says that nothing else writes to the table, and this is a writer.'
      : 'The table has no declared lock.';
    return [
      {
        ...mismatch(pasted, PROVIDER_SETTING, '', summary),
        fix: "Declare the writers' lock on the table, and check again.",
      },
    ];
  }
  const isFlink = engine === 'flink';
  const wanted = writers.settings(lock, { isFlink });
  const problemOf = ({
    setting,
    wanted: value,
    summary = OTHER_LOCK,
    severity,
  }: LockMismatch): SettingProblem =>
    mismatch(pasted, setting, value ?? wanted[setting] ?? '', summary, severity);
  if (
    isFlink &&
    takesFlinksDefault(pasted, facts.tableVersion) &&
    writers.coversFlinksDefault?.(lock, tablePath)
  ) {
    const summary =
      "The job takes Flink's default lock, and so do we. But that lock ignores the retry settings, and gives up within 6 s on Hudi 1.2. No Spark writer takes it.";
    return [problemOf({ setting: PROVIDER_SETTING, summary, severity: 'warning' })];
  }
  if (pasted.get(PROVIDER_SETTING) !== wanted[PROVIDER_SETTING])
    return [problemOf({ setting: PROVIDER_SETTING })];
  return writers.check(lock, { settings: pasted, isFlink, tablePath }).map(problemOf);
};

/** The writer must retry the lock at short intervals, and keep retrying for a long time. */
export const retryProblems: SettingsRule = (pasted, { lock }) => {
  const writers = lock && lockProviderOf(lock).writers;
  if (!writers || !pasted.has(PROVIDER_SETTING)) return [];
  const malformed = Object.entries(RETRY_SETTINGS)
    .filter(([setting]) => !/^\d{1,9}$/.test(pasted.get(setting) ?? '0'))
    .map(([setting, value]) => mismatch(pasted, setting, value, 'Hudi takes only a whole number here.'));
  if (malformed.length > 0) return malformed;
  const problems: SettingProblem[] = [];
  const intervalMs = Number(pasted.get(RETRY_INTERVAL) ?? 5000);
  const { waitsInAttempt, isDeletedOnTimeout } = writers;
  const tryMs = waitsInAttempt ? Number(pasted.get(`${LOCK_PREFIX}wait_time_ms`) ?? MINUTE) : 0;
  const waitMs = Number(pasted.get(RETRIES) ?? 50) * (intervalMs + tryMs);
  if (!waitsInAttempt && intervalMs > MAX_RETRY_INTERVAL_MS) {
    const summary = `A writer that finds the lock taken sleeps for ${intervalMs} ms, which is longer than we mostly hold it.`;
    problems.push(mismatch(pasted, RETRY_INTERVAL, RETRY_SETTINGS[RETRY_INTERVAL], summary, 'warning'));
  }
  if (waitMs < WANTED_WAIT_MS) {
    const summary = `The writer gives up on the lock after ${formatDuration(waitMs)}. Its write then fails${isDeletedOnTimeout ? ", and it deletes the holder's lock" : ''}.`;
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
function takesFlinksDefault(pasted: PastedSettings, tableVersion: number): boolean {
  const isShared = [OPTIMISTIC, NON_BLOCKING].includes(pasted.get(CONCURRENCY_MODE)?.toLowerCase() ?? '');
  const metadata = nameIn(pasted, 'metadata.enabled', 'hoodie.metadata.enable');
  return (
    !pasted.has(PROVIDER_SETTING) &&
    (isShared || isOn(pasted, metadata, featuresOf(tableVersion).writers.flinkEnablesMetadataTable))
  );
}
