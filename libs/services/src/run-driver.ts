import { UnsupportedError } from '@laketender/common/errors';
import { describeBytes } from '@laketender/common/sizes';
import { declarationOf, type SparkService } from '@laketender/contracts/services/declarations';
import { totalOf } from '@laketender/engine/run/file-totals';
import { isHeldService, refuseHeldService, type HoldOptions } from './doctor/holds.ts';
import { openNativeExecutor } from './service/native-executor.ts';
import type { Outcome } from './service/outcome.ts';
import type { Engine, RunOptions } from './service/run-options.ts';
import { openTableOf, type TableHandle } from './service/table-handle.ts';
import type { Executors, ServiceDriver } from './service-driver.ts';
import { HOW_TO_CONFIGURE, isSparkConfigured, sizeLimitOf } from './spark/installation.ts';
import { openSparkExecutor } from './spark/job.ts';

const OPEN_EXECUTOR: {
  [E in Engine]: (handle: TableHandle, service: SparkService, options: RunOptions) => Promise<Executors[E]>;
} = {
  native: openNativeExecutor,
  spark: openSparkExecutor,
};

/** Runs a service on one engine. `changes` override the caller's options. */
type RunOn<Result> = (engine: Engine, changes?: RunOptions) => Promise<Result>;

/** Makes a service's own checks and the doctor's, and then runs the service on the engine that its options choose. */
export async function runDriver<
  Options extends RunOptions & HoldOptions,
  Result extends Outcome,
  Steps,
  Checked,
>(
  driver: ServiceDriver<Options, Result, Steps, Checked>,
  handle: TableHandle,
  options: NoInfer<Options>,
): Promise<Result> {
  const { service } = driver;
  const checked = await driver.check(handle, options);
  const early = await driver.outcomeWithoutEngine?.(checked, handle, options);
  if (early) return early;
  if (isHeldService(service))
    await refuseHeldService(await openTableOf(handle, { forHudi: true }), service, options);

  async function runOn<E extends Engine>(engine: E, changes: RunOptions = {}): Promise<Result> {
    const own = { ...options, ...changes };
    const executor: Executors[E] = await OPEN_EXECUTOR[engine](handle, service, own);
    try {
      return await driver.run(executor, await driver.steps[engine](executor, own, checked), own, checked);
    } finally {
      await executor.stop();
    }
  }

  const { engine = 'native' } = options;
  if (engine !== 'auto') return runOn(engine);
  if (!isSparkConfigured()) return runOn('native').catch(suggestSpark);
  return runOnFittestEngine(runOn, options, () => whyTooLarge(driver, handle, options, runOn));
}

/** Runs natively, unless the work is too large for its workers, or needs a feature that only Hudi has. */
async function runOnFittestEngine<Result extends Outcome>(
  runOn: RunOn<Result>,
  { onProgress }: RunOptions,
  checkSize: () => Promise<string | undefined>,
): Promise<Result> {
  let engineReason: string | undefined;
  try {
    engineReason = await checkSize();
    if (engineReason === undefined)
      return {
        ...(await runOn('native')),
        engineReason: 'The native engine was chosen, since it can do this work.',
      };
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    engineReason = `Spark was chosen, since the native engine refused: ${error.message}`;
  }
  onProgress?.(engineReason);
  return { ...(await runOn('spark')), engineReason };
}

/**
 * Returns why a run is too large for the workers that could share it, or undefined if it is not. Only rewrites are measured, since
 * only their work grows with the data's size.
 */
async function whyTooLarge(
  driver: Pick<ServiceDriver<RunOptions, Outcome, unknown>, 'service' | 'needsNative'>,
  handle: TableHandle,
  options: RunOptions,
  runOn: RunOn<Outcome>,
): Promise<string | undefined> {
  if (!declarationOf(driver.service).rewrites) return undefined;
  const limit = sizeLimitOf(options.spark);
  const { plans } = await runOn('native', { dryRun: true });
  const { bytes } = totalOf(plans);
  if (bytes <= limit) return undefined;
  const workers = await workersFor(plans, options);
  if (bytes <= limit * workers || (await driver.needsNative?.(handle))) return undefined;
  const each = workers > 1 ? ` for each of ${workers} workers` : '';
  return `Spark was chosen, since the ${driver.service} reads ${describeBytes(bytes)}, above the limit of ${describeBytes(limit)}${each}.`;
}

/** How many workers would share these plans. No file group is split between two. */
async function workersFor(plans: Outcome['plans'], { pool }: RunOptions): Promise<number> {
  if (!pool || totalOf(plans).bytes < pool.shareAboveBytes) return 1;
  const fileGroups = plans.map((plan) => ('fileGroups' in plan ? Number(plan.fileGroups) : 1));
  return Math.min((await pool.capacity()).workers, Math.max(...fileGroups));
}

function suggestSpark(error: unknown): never {
  if (!(error instanceof UnsupportedError)) throw error;
  throw new UnsupportedError(`${error.message} To have the Spark engine do it, ${HOW_TO_CONFIGURE}.`, {
    cause: error,
  });
}
