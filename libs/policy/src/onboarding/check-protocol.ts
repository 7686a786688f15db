import type { SettingProblem } from '@laketender/contracts/onboarding';
import { featuresOf, isOlderVersion, newestVersionOf } from '@laketender/contracts/table-features';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { isOn, mismatch, type PastedSettings, type SettingsRule } from './pasted-settings.ts';
import * as names from './setting-names.ts';
import { isNonBlocking } from './writer-settings.ts';

// Checks the settings that a writer needs in order to share a table at all.

const PREFER_WRITER = 'org.apache.hudi.client.transaction.PreferWriterConflictResolutionStrategy';

export const concurrencyProblems: SettingsRule = (pasted, { facts, writer: declared }, writer) => {
  const setting = names.CONCURRENCY_MODE;
  const mode = pasted.get(setting)?.toLowerCase();
  const wanted = isNonBlocking(facts, writer) ? names.NON_BLOCKING : names.OPTIMISTIC;
  if (writer.engine === 'flink' && wanted === names.OPTIMISTIC && mode !== names.NON_BLOCKING)
    return blockingFlinkProblems(pasted, mode ?? names.SINGLE_WRITER, writer);
  if (mode === wanted) return [];
  if (mode === names.OPTIMISTIC) {
    const summary = "The table's writers are non-blocking, and under this mode their writes would conflict.";
    return [mismatch(pasted, setting, wanted, summary)];
  }
  if (mode !== names.NON_BLOCKING)
    return [mismatch(pasted, setting, wanted, 'As a single writer, it does not check for our commits.')];
  if (!isNonBlocking(facts, { ...writer, nonBlocking: true })) {
    const summary = 'Only a merge-on-read table of version 8 or later can have non-blocking writers.';
    return [mismatch(pasted, setting, writer.engine === 'flink' ? names.SINGLE_WRITER : wanted, summary)];
  }
  // Only a warning: if the writer is treated as blocking, Laketender merely waits for gaps between writes
  // that it does not need.
  return [
    {
      severity: 'warning',
      setting,
      found: pasted.get(setting) ?? null,
      summary: `The writer is non-blocking, and ${declared.nonBlocking === false ? 'the opposite was' : 'that was not'} declared.`,
      fix: "Set the table's writer.nonBlocking to true.",
    },
  ];
};

/** A Flink job needs no conflict check beside Laketender's services, and Hudi's usual check fails the job. */
function blockingFlinkProblems(
  pasted: PastedSettings,
  mode: string,
  { job }: WriterProfile,
): SettingProblem[] {
  if (mode === names.SINGLE_WRITER) {
    const setting = 'hoodie.auto.adjust.lock.configs';
    const summary = "Hudi may then replace a single writer's lock with one that only its own process sees.";
    return isOn(pasted, setting, false) ? [mismatch(pasted, setting, 'false', summary)] : [];
  }
  if (mode !== names.OPTIMISTIC)
    return [mismatch(pasted, names.CONCURRENCY_MODE, names.SINGLE_WRITER, 'Hudi has no such mode.')];
  // An append job shares no file group with its earlier commits.
  if (job === 'append' || pasted.get(names.CONFLICT_STRATEGY) === PREFER_WRITER) return [];
  const summary =
    'A job that stops between a checkpoint and its commit makes that commit when it restarts. Under this mode the commit conflicts with earlier ones of the same job, and the job fails.';
  return [
    {
      ...mismatch(pasted, names.CONCURRENCY_MODE, names.SINGLE_WRITER, summary),
      fix: `Remove it. If another job writes this table too, keep it and set ${names.CONFLICT_STRATEGY}=${PREFER_WRITER}`,
    },
  ];
}

export const heartbeatProblems: SettingsRule = (pasted, { facts }, { engine, release }) => {
  // Releases before 1.0 know only the setting's older name. Later releases prefer the newer name, and on
  // Flink they read only the newer.
  const readsNewer = pasted.has(names.FAILED_WRITES) || (engine === 'flink' && !release?.startsWith('0.'));
  const read = [
    ...(readsNewer ? [names.FAILED_WRITES] : []),
    ...(!readsNewer || featuresOf(facts.tableVersion).writers.needsOldFailedWritesSetting
      ? [names.OLD_FAILED_WRITES]
      : []),
  ];
  const summary =
    'Without it the writer keeps no heartbeat, so nobody can tell its live writes from failed ones.';
  return read
    .filter((setting) => pasted.get(setting) !== 'LAZY')
    .map((setting) => mismatch(pasted, setting, 'LAZY', summary));
};

export const serviceManagerProblems: SettingsRule = (pasted) => {
  const setting = 'hoodie.table.service.manager.enabled';
  const summary = "Hudi's client for a table service manager makes writes throw.";
  return isOn(pasted, setting, false) ? [mismatch(pasted, setting, 'false', summary)] : [];
};

export const streamProblems: SettingsRule = (pasted, { facts }, { engine }) => {
  if (engine !== 'spark-streaming' || pasted.get(names.STREAM_IDENTIFIER)) return [];
  const [only, ...others] = facts.writerSigns.streamIds;
  const wanted = others.length > 0 ? "<this stream's own name>" : (only ?? 'default_single_writer');
  const summary = 'A structured stream that shares a table does not start without it.';
  return [mismatch(pasted, names.STREAM_IDENTIFIER, wanted, summary)];
};

/**
 * A writer moves the table to the version that it is told to write, which by default is its release's newest.
 */
export const versionProblems: SettingsRule = (pasted, { facts: { tableVersion } }, { release, engine }) => {
  const newest = newestVersionOf(release);
  // Releases before 1.0 have neither setting.
  if (![newest, tableVersion].some((version) => featuresOf(version).writers.hasVersionSettings)) return [];
  const problems: SettingProblem[] = [];
  const pinned = pasted.get(names.TABLE_VERSION);
  const wanted = String(tableVersion);
  if (pinned === undefined) {
    const mayUpgrade = isOlderVersion(tableVersion, newest);
    const summary = `Without it, ${mayUpgrade && release ? `Hudi ${release}` : 'a newer release of Hudi'} upgrades the table from version ${tableVersion} at its first write.`;
    problems.push(mismatch(pasted, names.TABLE_VERSION, wanted, summary, mayUpgrade ? 'error' : 'warning'));
  } else if (pinned !== wanted) {
    const summary = `The table is at version ${tableVersion}, and the writer would change that.`;
    problems.push(mismatch(pasted, names.TABLE_VERSION, wanted, summary));
  }
  if (isOn(pasted, names.AUTO_UPGRADE, true)) {
    const summary = 'The writer may upgrade the table without being asked to.';
    problems.push(mismatch(pasted, names.AUTO_UPGRADE, 'false', summary, 'warning'));
  }
  if (
    featuresOf(tableVersion).metadataTable.hasStreamingWrites &&
    engine !== 'flink' &&
    isOn(pasted, names.STREAMING_METADATA, true)
  ) {
    const summary = 'A write that fails can leave logs in the metadata table.';
    problems.push(mismatch(pasted, names.STREAMING_METADATA, 'false', summary, 'warning'));
  }
  return problems;
};
