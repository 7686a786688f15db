import type { MetadataSettings, RunOptions } from '@laketender/engine/run/options';
import { retentionOf } from '../archiver/archive-timeline.ts';
import type { Outcome } from '../service/outcome.ts';
import type { UpkeepPlan, UpkeepReceipt } from './receipt.ts';
import { openSteps, upkeepAround } from './upkeep.ts';

export type MetadataOptions = Omit<RunOptions, 'pendingOnly'> & MetadataSettings;
export type MetadataOutcome = Outcome<UpkeepPlan, UpkeepReceipt>;

/** Compacts, cleans and archives a table's metadata table, unless that is still the writers' job. */
export async function maintainMetadata(location: string, options: MetadataOptions): Promise<MetadataOutcome> {
  const { force, compactAfter } = options;
  const retention = retentionOf(options);
  const steps = await openSteps(location, options);
  const whyNot = await upkeepAround(steps, { force, compactAfter, retention }, () => Promise.resolve());
  if (whyNot !== null) steps.explain(whyNot);
  return steps.outcome;
}
