import { messageOf, RefusedError, TableBusyError } from '@laketender/common/errors';
import { refuseOutsideLocations } from '@laketender/engine/run/declared-index';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { pendingPlaceholders } from '@laketender/table-format/transaction/clustering-placeholder';
import { hasBuckets } from '@laketender/table-format/writers/writer-signs';
import { attemptPlan, withdrawEarlierPlan, type Execution } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { plannerOf } from '../service/planning.ts';
import { discardUnfinished } from '../service/replacement.ts';
import { RunRecord } from '../service/run-record.ts';
import { checkedFileGroups } from '../service/selection.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { loadTableOf, type TableHandle } from '../service/table-handle.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { nativeClustering } from './native.ts';
import { pendingClusterings, type PendingClustering } from './pending-plan.ts';
import { BUCKETS, Planner, type Choice, type SliceGroup } from './plan.ts';
import type { ClusteringReceipt, ClusteringSummary } from './receipt.ts';
import { sparkClustering } from './spark.ts';
import type { ClusteringAdmission, ClusteringOptions, ClusteringOutcome, ClusteringSteps } from './steps.ts';

/** Runs a table's pending clustering plans, then clusters what else needs it. */
export const CLUSTERING_DRIVER: ServiceDriver<ClusteringOptions, ClusteringOutcome, ClusteringSteps> = {
  service: 'clustering',
  check,
  steps: { native: nativeClustering, spark: sparkClustering },
  run: cluster,
};

async function check(handle: TableHandle, options: ClusteringOptions): Promise<void> {
  await refuseOutsideLocations(await loadTableOf(handle), { writer: handle.writer, force: options.force });
  if (options.layout === 'zorder' && !options.sortBy?.length && !options.pendingOnly) {
    throw new RefusedError('A Z-order needs the columns to sort by.');
  }
}

/** First removes the placeholders that dead runs left. */
async function cluster(
  executor: Executor,
  steps: ClusteringSteps,
  options: ClusteringOptions,
): Promise<ClusteringOutcome> {
  const unfinished = await pendingPlaceholders(executor.table);
  if (unfinished.length === 0) return clusterGroups(executor.table, executor, steps, options);
  if (!options.dryRun) await discardUnfinished(await executor.execution(), CLUSTERING, unfinished);
  const outcome = await clusterGroups(await reloadTable(executor.table), executor, steps, options);
  return steps.reportUnfinished?.(outcome, unfinished) ?? outcome;
}

async function clusterGroups(
  table: HudiTable,
  executor: Executor,
  steps: ClusteringSteps,
  options: ClusteringOptions,
): Promise<ClusteringOutcome> {
  const execution = await executor.execution();
  const record = new RunRecord(executor, planOf);
  const groups = await checkedFileGroups(table, executor.handle, options.partitions);
  const admission = await steps.admit(table, groups);
  if (await hasBuckets(table, groups)) return record.outcome(BUCKETS);
  if (!admission) return record.outcome();
  const planner = new Planner(options, await admission.sortOrder(), execution.session.clock);
  const { plans, choice } = await stage(table, admission, planner, options);
  record.notes.push(...choice.notes);
  if (options.dryRun) return record.dryRun(plans);
  if (plans.length === 0) return record.outcome();

  const runPending = async (): Promise<void> => {
    for (const pending of await pendingClusterings(await reloadTable(table)))
      record.add(
        await withdrawingOnFailure(execution, pending, () => runClusteringPlan(executor, steps, pending)),
      );
  };
  const clusterAnew = async (): Promise<void> => {
    const own = await steps.clusterAnew(planner, choice);
    if (own.kind === 'scheduled') await runPending();
    else if (own.kind === 'committed') record.add(own.receipt);
    else record.notes.unshift(own.reason);
  };
  await executor.start();
  await runPending();
  // A write that began while the pending plans ran only puts off the new plan.
  if (choice.groups.length > 0) await record.unlessRefused(clusterAnew, TableBusyError);
  return record.outcome();
}

/** Runs a pending plan that claims its file groups. Returns null if another process has completed or withdrawn the plan. */
export async function runClusteringPlan(
  executor: Executor,
  steps: ClusteringSteps,
  { instant, plan }: PendingClustering,
): Promise<ClusteringReceipt | SparkReceipt | null> {
  return attemptPlan(await executor.execution(), CLUSTERING, instant.time, (claimed) =>
    steps.execute(claimed, plan),
  );
}

/** Works out what a run would do now, and makes every refusal that is possible in advance. It writes nothing. */
async function stage(
  table: HudiTable,
  admission: ClusteringAdmission,
  planner: Planner,
  { pendingOnly }: ClusteringOptions,
): Promise<{ plans: ClusteringSummary[]; choice: Choice }> {
  const work = new Map<string | null, SliceGroup[]>();
  for (const pending of await pendingClusterings(table))
    work.set(pending.instant.time, await admission.groupsOf(pending));
  const choice = pendingOnly ? { groups: [], notes: [] } : await admission.choose(planner, work.size > 0);
  if (choice.groups.length > 0) work.set(null, choice.groups);
  await admission.checkInputs([...work.values()].flat().flatMap((group) => group.slices));
  const plans = [...work].map(([instant, groups]) => ({
    instant,
    ...totalOf(groups.flatMap((group) => group.slices.map(totalsOfSlice))),
    partitions: [...new Set(groups.map(({ partition }) => partition))],
    fileGroups: groups.reduce((sum, group) => sum + group.slices.length, 0),
    outputs: groups.reduce((sum, group) => sum + group.outputs, 0),
  }));
  return { plans, choice };
}

/** Withdraws a plan that Laketender made if `run` fails, since a pending plan makes Hudi reject updates to its file groups. */
async function withdrawingOnFailure<T>(
  execution: Execution,
  { instant, plan }: PendingClustering,
  run: () => Promise<T>,
): Promise<T> {
  try {
    return await run();
  } catch (error) {
    if (plannerOf(plan.extraMetadata) === 'laketender' && !execution.signal?.aborted) {
      await withdrawEarlierPlan(execution, CLUSTERING, instant.time).catch((cause: unknown) =>
        execution.onProgress(`The plan ${instant.time} is left pending: ${messageOf(cause)}`),
      );
    }
    throw error;
  }
}

function planOf({ instant, before, after, groups }: ClusteringReceipt): ClusteringSummary {
  return {
    instant,
    ...before,
    partitions: [...new Set(groups.map(({ partition }) => partition))],
    fileGroups: groups.reduce((sum, group) => sum + group.replacedFileIds.length, 0),
    outputs: after.files,
  };
}
