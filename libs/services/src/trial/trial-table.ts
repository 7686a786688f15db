import { mkdtemp, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { startMeter } from '@laketender/engine/run/cost';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { RunOptions } from '@laketender/engine/run/options';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { StorageError } from '@laketender/storage/storage-error';
import { latestSliceOf } from '@laketender/table-format/file-group/file-slice';
import { nextInstantTime, resolveClock } from '@laketender/table-format/table/clock';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { executePlan as clusterNatively } from '../clustering/execute-plan.ts';
import { pendingClusterings } from '../clustering/pending-plan.ts';
import { runClustering } from '../clustering/spark.ts';
import { executePlan as compactNatively } from '../compaction/execute-plan.ts';
import { runCompaction } from '../compaction/spark.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import { checkedGroupsOf } from '../spark/input-checks.ts';
import { findInstallation } from '../spark/installation.ts';
import { SparkJob } from '../spark/job.ts';
import type { SparkApplication } from '../spark/receipt.ts';
import { compareResults } from './compare-results.ts';
import { copyInputs } from './copy-inputs.ts';
import type { TrialComparison, TrialOptions, TrialReport } from './report.ts';
import { trialPlanOf } from './trial-plan.ts';

type Trial = RunOptions & TrialOptions & Pick<TrialComparison, 'service'>;

/** Runs both engines on copies of one plan's inputs, and compares their rows. It only reads the table. */
export async function trialTable(location: string, options: TrialOptions): Promise<TrialReport> {
  const { service = 'compaction', signal } = options;
  await findInstallation(options.spark);
  const table = await openTable(location);
  const groups = await checkedGroupsOf(table, options);
  const shape = await shapeOf(
    table,
    groups.flatMap((group) => latestSliceOf(group) ?? []),
  );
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
    const trial: Trial = {
      ...options,
      service,
      lock: { provider: 'none' },
      spark: { ...options.spark, verify: 'footers' },
    };
    const execution = await executionOn(await openTable(copies.native), trial);
    const nativeMs = await runNatively(execution, time, trial);
    const onSpark = await runOnSpark(copies.spark, time, trial);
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

async function runNatively(execution: Execution, time: string, trial: Trial): Promise<number> {
  const cost = startMeter();
  if (trial.service === 'compaction') await compactNatively(time, execution);
  else
    for (const pending of await pendingClusterings(execution.table))
      await clusterNatively(pending, execution, trial);
  return cost().wallMs;
}

async function runOnSpark(
  copy: string,
  time: string,
  trial: Trial,
): Promise<SparkApplication & { wallMs: number }> {
  const cost = startMeter();
  const job = await SparkJob.prepare(copy, trial.service, trial);
  try {
    if (trial.service === 'compaction') await runCompaction(job, time);
    else
      for (const pending of await pendingClusterings(job.execution.table))
        await runClustering(job, pending, trial);
    return { ...(await job.start()), wallMs: cost().wallMs };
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
