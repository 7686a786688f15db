import type { Lock, WriterEngine, WriterSettings, WriterSettingsQuery } from '@laketender/contracts';
import { writerProfileOf, type Situation } from '../situation.ts';

export const LOCK = 'hoodie.write.lock.';
const PROVIDERS = 'org.apache.hudi.client.transaction.lock.';
export const FLINK_IS_UNTESTED =
  "Flink is untested. These names and defaults are those of Hudi's documentation of its Flink options.";

export type SharedLock = Exclude<Lock, { provider: 'none' }>;

/** What the table's writers must set, so that they and our services leave each other whole. */
export function writerSettingsFor(
  situation: Situation,
  lock: SharedLock,
  choice: WriterSettingsQuery,
): WriterSettings {
  const {
    planner = situation.settings.compaction.planner,
    engine = writerProfileOf(situation).engine === 'flink' ? 'flink' : 'spark',
  } = choice;
  const settings = {
    'hoodie.write.concurrency.mode': 'optimistic_concurrency_control',
    'hoodie.cleaner.policy.failed.writes': 'LAZY',
    ...lockSettingsOf(lock),
    ...serviceSettings(situation, engine, planner),
  };
  const lines = Object.entries(settings).map(([key, value]) =>
    engine === 'flink'
      ? `'${key}' = '${value.replaceAll("'", "''")}'`
      : `${key}=${value.replaceAll('\\', '\\\\')}`,
  );
  return {
    planner,
    engine,
    settings,
    text: lines.join(engine === 'flink' ? ',\n' : '\n'),
    notes: notesOn(situation, lock, engine, planner),
  };
}

export function lockSettingsOf(lock: SharedLock): Record<string, string> {
  const provider = (name: string): Record<string, string> => ({
    [`${LOCK}provider`]: `${PROVIDERS}${name}LockProvider`,
  });
  if (lock.provider === 'storage') return provider('StorageBased');
  if (lock.provider === 'filesystem') {
    return {
      ...provider('FileSystemBased'),
      ...(lock.path !== undefined && { [`${LOCK}filesystem.path`]: lock.path }),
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

function serviceSettings(
  { facts, settings }: Situation,
  engine: WriterEngine,
  planner: WriterSettings['planner'],
): Record<string, string> {
  const plansCompaction = planner === 'writer' && facts.type === 'MERGE_ON_READ';
  const deltaCommits = String(settings.compaction.deltaCommits);
  if (engine === 'flink') {
    return {
      'compaction.async.enabled': 'false',
      'compaction.schedule.enabled': String(plansCompaction),
      ...(plansCompaction && { 'compaction.delta_commits': deltaCommits }),
      'clean.async.enabled': 'false',
      'hoodie.clean.automatic': 'false',
      'hoodie.archive.automatic': 'false',
    };
  }
  const plansClustering = settings.clustering.planner === 'writer';
  if (planner === 'laketender' && !plansClustering) return { 'hoodie.table.services.enabled': 'false' };
  return {
    'hoodie.compact.inline': 'false',
    ...(plansCompaction && {
      'hoodie.compact.schedule.inline': 'true',
      'hoodie.compact.inline.max.delta.commits': deltaCommits,
    }),
    ...(plansClustering && {
      'hoodie.clustering.schedule.inline': 'true',
      'hoodie.clustering.async.max.commits': '4',
    }),
    'hoodie.clean.automatic': 'false',
    'hoodie.archive.automatic': 'false',
  };
}

function notesOn(
  { facts, settings }: Situation,
  lock: SharedLock,
  engine: WriterEngine,
  planner: WriterSettings['planner'],
): string[] {
  const needsGaps = planner === 'laketender' && facts.type === 'MERGE_ON_READ' && facts.tableVersion < 9;
  return [
    engine === 'flink' && FLINK_IS_UNTESTED,
    planner !== settings.compaction.planner && `Set the table's compaction.planner to "${planner}" as well.`,
    needsGaps &&
      `On table version ${facts.tableVersion} we can plan only between writes. If the writer leaves no gaps, let it plan.`,
    engine === 'spark' &&
      facts.type === 'MERGE_ON_READ' &&
      !facts.writerSigns.hasBuckets &&
      'If a deleted key can be written again, use a bucket or record index. Under a bloom or simple index, Hudi can double a key that comes back during a compaction.',
    lock.provider === 'storage' &&
      "The storage lock needs Hudi 1.0.2 or later, and its AWS bundle on the writers' class path. On 1.0.2 it keeps us out, but not a second writer.",
    lock.provider === 'zookeeper' && lock.path === undefined && 'This provider needs Hudi 1.0 or later.',
    planner === 'writer' &&
      engine === 'spark' &&
      'A structured stream also needs hoodie.datasource.compaction.async.enable=false.',
  ].filter((note) => note !== false);
}
