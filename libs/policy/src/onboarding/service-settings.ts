import type { WriterEngine } from '@laketender/contracts/writer-profile';
import { FALLBACK_METADATA_TRIGGER } from '../metadata-compactor.ts';
import type { ServiceOwnership, WriterService } from './service-ownership.ts';
import { FLINK_METADATA_TRIGGER, SERVICES_ENABLED, STREAM_COMPACTS } from './setting-names.ts';

/** A setting by which a writer runs a service itself. */
export interface ServiceSwitch {
  service: WriterService;
  setting: string;
  isOnByDefault: boolean;
}

const CLEANS = { service: 'cleaning', setting: 'hoodie.clean.automatic', isOnByDefault: true } as const;
const ARCHIVES = { service: 'archival', setting: 'hoodie.archive.automatic', isOnByDefault: true } as const;
const SPARK: ServiceSwitch[] = [
  { service: 'compaction', setting: 'hoodie.compact.inline', isOnByDefault: true },
  { service: 'clustering', setting: 'hoodie.clustering.inline', isOnByDefault: false },
  { service: 'clustering', setting: 'hoodie.clustering.async.enabled', isOnByDefault: false },
  CLEANS,
  ARCHIVES,
];

export const SERVICE_SWITCHES: Record<WriterEngine, ServiceSwitch[]> = {
  spark: SPARK,
  'spark-streaming': [{ service: 'compaction', setting: STREAM_COMPACTS, isOnByDefault: true }, ...SPARK],
  // Streamer derives inline compaction from its flags.
  streamer: SPARK.map((each) => (each.service === 'compaction' ? { ...each, isOnByDefault: false } : each)),
  flink: [
    { service: 'compaction', setting: 'compaction.async.enabled', isOnByDefault: true },
    { service: 'clustering', setting: 'clustering.async.enabled', isOnByDefault: false },
    { service: 'cleaning', setting: 'clean.async.enabled', isOnByDefault: true },
    CLEANS,
    ARCHIVES,
  ],
};

/** The settings by which a writer plans a service: whether it does, and after how many commits. */
export function planSettingsOf(engine: WriterEngine, service: 'compaction' | 'clustering'): [string, string] {
  if (engine === 'flink') return [`${service}.schedule.enabled`, `${service}.delta_commits`];
  return service === 'compaction'
    ? ['hoodie.compact.schedule.inline', 'hoodie.compact.inline.max.delta.commits']
    : ['hoodie.clustering.schedule.inline', 'hoodie.clustering.async.max.commits'];
}

/** Hudi's default. */
const COMMITS_BEFORE_CLUSTERING = 4;

/** Returns the settings that switch off the services that Laketender runs. The writer keeps the others. */
export function serviceSettingsOf(
  engine: WriterEngine,
  { kept, isOurs, writerPlans, compactsMetadata }: ServiceOwnership,
  deltaCommits: number,
): Record<string, string> {
  const settings: Record<string, string> = {};
  const runsNothing =
    Object.keys(kept).length === 0 && !writerPlans('compaction') && !writerPlans('clustering');
  const hasOneSwitch = runsNothing && engine !== 'flink';
  if (hasOneSwitch) settings[SERVICES_ENABLED] = 'false';
  for (const { service, setting } of SERVICE_SWITCHES[engine]) {
    // A stream starts its compactor whatever `SERVICES_ENABLED` says, and Streamer stops if inline compaction
    // is on.
    const isCovered = hasOneSwitch && (engine === 'spark' || service !== 'compaction');
    if (isOurs(service) && !isCovered) settings[setting] = 'false';
  }
  for (const service of ['compaction', 'clustering'] as const) {
    const [plans, after] = planSettingsOf(engine, service);
    if (isOurs(service) && (writerPlans(service) || engine === 'flink'))
      settings[plans] = String(writerPlans(service));
    if (writerPlans(service))
      settings[after] = String(service === 'compaction' ? deltaCommits : COMMITS_BEFORE_CLUSTERING);
  }
  if (compactsMetadata && engine === 'flink')
    settings[FLINK_METADATA_TRIGGER] = String(FALLBACK_METADATA_TRIGGER);
  return settings;
}
