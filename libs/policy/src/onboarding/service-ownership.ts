import type { Planner } from '@laketender/contracts/settings';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { compactsMetadataFor } from '../metadata-compactor.ts';
import { compactionPlannerOf } from '../planner.ts';
import type { Situation } from '../situation.ts';

const WRITER_SERVICES = ['compaction', 'clustering', 'cleaning', 'archival'] as const;
export type WriterService = (typeof WRITER_SERVICES)[number];

/**
 * How a table's services are divided between its writers and Laketender. The generated writer settings and
 * the check of pasted settings both follow it.
 */
export interface ServiceOwnership {
  /** For each service that stays with the writers, the reason why Laketender does not run it. */
  kept: Partial<Record<WriterService, string>>;
  /** Whether Laketender runs the service, so that the writers must not. */
  isOurs: (service: WriterService) => boolean;
  /** Whether the writers must schedule the plans that Laketender then runs. */
  writerPlans: (service: 'compaction' | 'clustering') => boolean;
  /** Whether the writers must leave the metadata table's compaction to Laketender. */
  compactsMetadata: boolean;
}

export function serviceOwnershipOf(
  situation: Situation,
  writer: WriterProfile,
  planner: Planner = compactionPlannerOf(situation, writer),
): ServiceOwnership {
  const { facts, settings } = situation;
  const applies = (service: WriterService): boolean =>
    service !== 'compaction' || facts.type === 'MERGE_ON_READ';
  const kept: ServiceOwnership['kept'] = {};
  for (const service of WRITER_SERVICES.filter(applies)) {
    const reason = whyNotOurs(situation, writer, service);
    if (reason !== undefined) kept[service] = reason;
  }
  const isOurs = (service: WriterService): boolean => applies(service) && kept[service] === undefined;
  const planners = { compaction: planner, clustering: settings.clustering.planner };
  return {
    kept,
    isOurs,
    writerPlans: (service) => isOurs(service) && planners[service] === 'writer',
    compactsMetadata:
      compactsMetadataFor(facts.tableVersion, writer) && (settings.metadata.enabled || isObserved(settings)),
  };
}

/**
 * Whether the table is only observed. Writer settings are usually pasted before the table gets a profile, so
 * every service of an observed table counts as Laketender's.
 */
function isObserved(settings: Situation['settings']): boolean {
  return WRITER_SERVICES.every((each) => !settings[each].enabled);
}

function whyNotOurs(
  { facts, settings }: Situation,
  writer: WriterProfile,
  service: WriterService,
): string | undefined {
  if (!isObserved(settings) && !settings[service].enabled) return "the table's settings switch it off here";
  if (service === 'cleaning' || service === 'archival') return undefined;
  const { customMerge } = facts.properties;
  if (customMerge !== null && facts.type === 'MERGE_ON_READ' && settings.scheduling.engine !== 'spark')
    return `only Hudi's own code can merge by ${customMerge}. To have us run it, give the Spark engine that class and set scheduling.engine to spark`;
  if (service === 'compaction') return undefined;
  if (writer.index === 'BUCKET') return 'a bucket index finds a key by its file group';
  return writer.keepsLocationsOutside ? 'the writers keep file locations outside the table' : undefined;
}
