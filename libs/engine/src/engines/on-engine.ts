import { RefusedError } from '@laketender/table-format';
import type * as settings from '../service/options.ts';
import type { RunOptions } from '../service/options.ts';
import type { SparkReceipt } from '../spark/receipt.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from '../service/outcome.ts';

export type { SparkReceipt };

export type EngineRequest =
  | { service: 'compaction'; options: RunOptions & settings.CompactionSettings }
  | { service: 'clustering'; options: RunOptions & settings.ClusteringSettings }
  | { service: 'cleaning'; options: RunOptions & settings.CleaningSettings }
  | { service: 'archival'; options: RunOptions & settings.ArchivalSettings }
  | { service: 'rollback'; options: RunOptions & settings.RollbackSettings }
  | { service: 'restore'; options: RunOptions & settings.RestoreSettings };

/** Runs a service on the engine that its options choose. `native` gets what to change in those options. */
export async function onEngine<Plan extends ServicePlan, Receipt extends ServiceReceipt>(
  location: string,
  request: EngineRequest,
  native: (changes: Partial<RunOptions>) => Promise<Outcome<Plan, Receipt>>,
): Promise<Outcome<Plan | ServicePlan, Receipt | SparkReceipt>> {
  if (request.options.engine === 'spark')
    throw new RefusedError(`${location}: the spark engine is not supported.`);
  return native({});
}
