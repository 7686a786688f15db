import { UnsupportedError } from '@laketender/common/errors';
import { describeBytes } from '@laketender/common/sizes';
import { totalOf } from '@laketender/engine/run/file-totals';
import type { RunOptions } from '@laketender/engine/run/options';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { verifyMarked } from '../clustering/verify-after-commit.ts';
import { refuseHeldService } from '../doctor/holds.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import { HOW_TO_CONFIGURE, isSparkConfigured, sizeLimitOf } from '../spark/installation.ts';
import { onSpark } from '../spark/on-spark.ts';
import type { SparkReceipt } from '../spark/receipt.ts';
import type { EngineRequest } from './request.ts';

export type { EngineRequest, SparkReceipt };

/**
 * Runs a service on the engine that its options choose. `native` is called with overrides for those options.
 */
export async function onEngine<Plan extends ServicePlan, Receipt extends ServiceReceipt>(
  location: string,
  request: EngineRequest,
  native: (changes: Partial<RunOptions>) => Promise<Outcome<Plan, Receipt>>,
): Promise<Outcome<Plan | ServicePlan, Receipt | SparkReceipt>> {
  const { service, options } = request;
  if (service === 'cleaning' && !options.dryRun) await verifyMarked(location, options);
  if (service !== 'rollback' && service !== 'restore')
    await refuseHeldService(await openTable(location, { ...options, forHudi: true }), service, options);
  if (options.engine === 'spark') return onSpark(location, request);
  if (options.engine !== 'auto') return native({});
  if (!isSparkConfigured()) return native({}).catch(suggestSpark);

  let engineReason: string | undefined;
  try {
    engineReason = await excessOf(location, request, native);
    if (engineReason === undefined)
      return {
        ...(await native({})),
        engineReason: 'The native engine was chosen, since it can do this work.',
      };
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    engineReason = `Spark was chosen, since the native engine refused: ${error.message}`;
  }
  options.onProgress?.(engineReason);
  return { ...(await onSpark(location, request)), engineReason };
}

/**
 * Returns why a run is too large for one machine, or undefined if it is not. Only compaction and clustering
 * are checked, since only their work grows with the data's size.
 */
async function excessOf(
  location: string,
  { service, options }: EngineRequest,
  native: (changes: Partial<RunOptions>) => Promise<Outcome>,
): Promise<string | undefined> {
  if (service !== 'compaction' && service !== 'clustering') return undefined;
  const limit = sizeLimitOf(options.spark);
  const { bytes } = totalOf((await native({ dryRun: true })).plans);
  if (bytes <= limit || (service === 'compaction' && (await needsNativeCompaction(location, options))))
    return undefined;
  return `Spark was chosen, since the ${service} reads ${describeBytes(bytes)}, above the limit of ${describeBytes(limit)}.`;
}

/**
 * Whether a streaming writer requires the native engine. Only that engine keeps a key findable when the
 * writer deletes it and writes it again.
 */
async function needsNativeCompaction(location: string, options: RunOptions): Promise<boolean> {
  if (options.lock.provider === 'none') return false;
  const { looksOnlyInBaseFiles, leavesGaps } = await writerProfileOf(
    await openTable(location, options),
    options,
  );
  return looksOnlyInBaseFiles && !leavesGaps;
}

function suggestSpark(error: unknown): never {
  if (!(error instanceof UnsupportedError)) throw error;
  throw new UnsupportedError(`${error.message} To have the Spark engine do it, ${HOW_TO_CONFIGURE}.`, {
    cause: error,
  });
}
