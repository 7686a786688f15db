import type { ArchivalSettings, RunOptions } from '@laketender/engine/run/options';
import { openStorage } from '@laketender/storage/open-storage';
import { archiveTimeline, retentionOf } from '../archiver/archive-timeline.ts';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import type { UpkeepPlan, UpkeepReceipt } from '../metadata-upkeep/receipt.ts';
import { openSteps, upkeepAround } from '../metadata-upkeep/upkeep.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { refuseUnverified } from '../service/unverified.ts';

export type ArchivalOptions = RunOptions & ArchivalSettings;
export type ArchivalOutcome = Outcome<UpkeepPlan | ServicePlan, UpkeepReceipt | SparkReceipt>;

/**
 * Moves a table's old instants to its archive. Only instants that the metadata table has compacted can be
 * archived, so this also services the metadata table, unless that is the writers' job.
 */
export async function archiveTable(location: string, options: ArchivalOptions): Promise<ArchivalOutcome> {
  const retention = retentionOf(options);
  await refuseUnverified(openStorage(location), 'archived');
  return onEngine(location, { service: 'archival', options }, async (changes) => {
    const steps = await openSteps(location, { ...options, ...changes });
    if (steps.options.pendingOnly) steps.explain('Archival has no pending plans.');
    else await upkeepAround(steps, { retention }, () => archiveTimeline(steps, 'archival', retention));
    return steps.outcome;
  });
}
