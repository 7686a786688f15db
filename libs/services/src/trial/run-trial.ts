import { mkdtemp, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { startMeter } from '@laketender/engine/run/cost';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { StorageError } from '@laketender/storage/storage-error';
import { nextInstantTime, resolveClock } from '@laketender/table-format/table/clock';
import { CLUSTERING_DRIVER, runClusteringPlan } from '../clustering/driver.ts';
import { pendingClusterings } from '../clustering/pending-plan.ts';
import { COMPACTION_DRIVER, runCompactionPlan } from '../compaction/driver.ts';
import { openNativeExecutor } from '../service/native-executor.ts';
import type { Engine } from '../service/run-options.ts';
import { checkedFileGroups, latestSlicesOf } from '../service/selection.ts';
import type { SparkApplication } from '../service/spark-receipt.ts';
import { openTableHandle, openTableOf, type ReadHandle, type TableHandle } from '../service/table-handle.ts';
import type { Executors } from '../service-driver.ts';
import { assertNoGroupLost } from '../spark/input-checks.ts';
import { findInstallation } from '../spark/installation.ts';
import { SparkJob } from '../spark/job.ts';
import { compareResults } from './compare-results.ts';
import { copyInputs } from './copy-inputs.ts';
import type { TrialOptions, TrialReport } from './report.ts';
import { trialPlanOf } from './trial-plan.ts';

/** Runs both engines on copies of one plan's inputs, and compares their rows. It only reads the table. */
export async function runTrial(handle: ReadHandle, options: TrialOptions): Promise<TrialReport> {
  const { of: service = 'compaction', signal } = options;
  await findInstallation(options.spark);
  const table = await openTableOf(handle);
  const groups = await checkedFileGroups(table, handle, options.partitions);
  await assertNoGroupLost(table, groups);
  const shape = await shapeOf(table, latestSlicesOf(groups));
  if (!shape) return { status: 'nothing-to-do', service, reason: 'The table has no rows.' };
  const plan = await trialPlanOf(shape, groups, options);
  if (typeof plan === 'string') return { status: 'nothing-to-do', service, reason: plan };

  const inputs = {
    instant: plan.pending,
    fileGroups: plan.slices.length,
    ...totalOf(plan.slices.map(totalsOfSlice)),
  };
  const time = plan.pending ?? nextInstantTime(await resolveClock(table), table.timeline);
  const scratch = await makeScratch(options.scratch, table.storage.location);
  try {
    const copies = { native: join(scratch, 'native'), spark: join(scratch, 'spark') };
    options.onProgress?.(`Copying ${inputs.files} files to ${scratch}`);
    for (const folder of Object.values(copies)) await copyInputs(table, plan, { folder, time, signal });
    // Spark's result gets only the footer check: a difference in rows must reach the comparison, and not end
    // the run.
    const trial: TrialOptions = { ...options, spark: { ...options.spark, verify: 'footers' } };
    const openCopy = (location: string): TableHandle =>
      openTableHandle({ location, lock: { provider: 'none' }, writer: handle.writer });
    const executor = await openNativeExecutor(openCopy(copies.native), service, trial);
    const execution = await executor.execution();
    const cost = startMeter();
    await runCopiedPlan('native', executor, time, trial);
    const nativeMs = cost().wallMs;
    const onSpark = await runOnSpark(openCopy(copies.spark), time, trial);
    const { native, spark, ...differences } = await compareResults(shape, service, copies, execution);
    const results = { native: { ...native, wallMs: nativeMs }, spark: { ...spark, ...onSpark } };
    return {
      status: differences.differingKeys === 0 ? 'same' : 'different',
      service,
      inputs,
      ...results,
      ...differences,
    };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Runs the one pending plan of a copy. */
async function runCopiedPlan<E extends Engine>(
  engine: E,
  executor: Executors[E],
  time: string,
  trial: TrialOptions,
): Promise<void> {
  if (trial.of === 'clustering') {
    const steps = await CLUSTERING_DRIVER.steps[engine](executor, trial);
    for (const pending of await pendingClusterings(executor.table))
      await runClusteringPlan(executor, steps, pending);
  } else await runCompactionPlan(executor, await COMPACTION_DRIVER.steps[engine](executor, trial), time);
}

async function runOnSpark(
  copy: TableHandle,
  time: string,
  trial: TrialOptions,
): Promise<SparkApplication & { wallMs: number }> {
  const cost = startMeter();
  const job = await SparkJob.prepare(copy, trial.of ?? 'compaction', trial);
  try {
    const application = await job.start();
    await runCopiedPlan('spark', job, time, trial);
    return { ...application, wallMs: cost().wallMs };
  } finally {
    await job.stop();
  }
}

async function makeScratch(parent: string | undefined, location: string): Promise<string> {
  if (parent === undefined) return makeScratchFolder();
  if (`${resolve(parent)}/`.startsWith(`${location}/`))
    throw new RefusedError(`The scratch folder ${parent} lies inside the table. Give one outside it.`);
  return mkdtemp(join(resolve(parent), 'laketender-trial-')).catch((error: unknown) => {
    throw new StorageError('create a scratch folder in', parent, error);
  });
}
