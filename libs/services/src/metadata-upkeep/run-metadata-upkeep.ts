import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { retentionOf } from '../archiver/archive-timeline.ts';
import { openNativeExecutor } from '../service/native-executor.ts';
import type { Outcome } from '../service/outcome.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { TableHandle } from '../service/table-handle.ts';
import type { UpkeepPlan, UpkeepReceipt } from './receipt.ts';
import { upkeepAround, upkeepStepsOn } from './upkeep.ts';

/** Compacts, cleans and archives a table's metadata table, unless that is still the writers' job. */
export async function runMetadataUpkeep(
  handle: TableHandle,
  options: RunOptions & SettingsOf<'metadata'>,
): Promise<Outcome<UpkeepPlan, UpkeepReceipt>> {
  const { force, compactAfter } = options;
  const retention = retentionOf(options);
  const steps = await upkeepStepsOn(await openNativeExecutor(handle, 'metadata', options), options);
  const whyNot = await upkeepAround(steps, { force, compactAfter, retention }, () => Promise.resolve());
  if (whyNot !== null) steps.explain(whyNot);
  return steps.outcome;
}
