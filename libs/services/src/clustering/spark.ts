import { RefusedError, TableBusyError } from '@laketender/common/errors';
import { hasBuckets } from '@laketender/engine/run/declared-index';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { ClusteringSettings, RunOptions } from '@laketender/engine/run/options';
import { assertNoConflict, partitionsWithUnplacedInserts } from '@laketender/engine/run/other-writes';
import { sortOrderOf, type SortOrder } from '@laketender/engine/sort/sort-order';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { pendingPlaceholders } from '@laketender/table-format/transaction/clustering-placeholder';
import { announcedProfileOf, liveWrites } from '@laketender/table-format/transaction/writes-in-flight';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { plannerOf, scheduleFromListing } from '../service/planning.ts';
import { discardUnfinished } from '../service/replacement.ts';
import { spelt } from '../spark/guards.ts';
import { attemptOnSpark } from '../spark/hand-over.ts';
import { checkedGroupsOf, checkInputs, refuseOverlookedLogs } from '../spark/input-checks.ts';
import type { SparkJob } from '../spark/job.ts';
import { collecting, dryRunOf, outcomeOf, type SparkOutcome } from '../spark/outcome.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import type { SparkReceipt } from '../spark/receipt.ts';
import { plainShapeOf } from '../spark/verification/plain-shape.ts';
import { withEarlierSorts } from './earlier-sorts.ts';
import { orderOfPlan } from './execute-plan.ts';
import { groupsOfPlan, pendingClusterings, reachesAny, type PendingClustering } from './pending-plan.ts';
import { BUCKETS, Planner, SORT_AND_SIZE, type Choice } from './plan.ts';
import { runPendingClusterings } from './run-pending.ts';
import { markPathOf, verifyClustering } from './verify-after-commit.ts';

export async function clusterOnSpark(
  job: SparkJob,
  options: RunOptions & ClusteringSettings,
): Promise<SparkOutcome> {
  const { execution } = job;
  const unfinished = options.dryRun ? [] : await pendingPlaceholders(execution.table);
  await discardUnfinished(execution, CLUSTERING, unfinished);
  const table = unfinished.length > 0 ? await reloadTable(execution.table) : execution.table;
  const groups = await checkedGroupsOf(table, options);
  if (await hasBuckets(table, groups)) return outcomeOf([], [BUCKETS]);
  const work = new Map<string | null, FileSlice[]>();
  for (const pending of await pendingClusterings(table))
    work.set(pending.instant.time, await checkedInputsOf(table, pending));
  const planner = new Planner(options, await orderOf(table, groups, options), execution.session.clock);
  const onlyAppends = (await writerProfileOf(table, options)).job === 'append';
  const choose = async (fresh: HudiTable, listed: FileGroup[]): Promise<Choice> => {
    const chosen = await planner.choose(fresh, listed);
    if (execution.session.hasWriters) await refuseBehindWrites(fresh, chosen, onlyAppends);
    return chosen;
  };
  const choice = options.pendingOnly
    ? { groups: [], notes: [] }
    : await choose(table, groups).catch((error: unknown) => {
        // A write in flight prevents a new plan, but a pending plan that the write has seen can still run.
        if (!(error instanceof RefusedError) || work.size === 0) throw error;
        return { groups: [], notes: [error.message] };
      });
  if (choice.groups.length > 0)
    work.set(
      null,
      choice.groups.flatMap(({ slices }) => slices),
    );
  await checkInputs(execution, [...work.values()].flat());
  const plans = [...work].map(([instant, slices]) => ({
    instant,
    fileGroups: slices.length,
    ...totalOf(slices.map(totalsOfSlice)),
  }));
  if (options.dryRun) return dryRunOf(plans, choice.notes);
  if (plans.length === 0) return outcomeOf([], choice.notes);

  // While a plan is pending, updates to its file groups are rejected. So Spark is started before planning.
  await job.start();
  return collecting(choice.notes, async (receipts) => {
    const runPending = (): Promise<void> =>
      runPendingClusterings(execution, receipts, (pending) => runClustering(job, pending, options));
    await runPending();
    if (!work.has(null)) return;
    await scheduleFromListing(execution, CLUSTERING, async (fresh, listed) => {
      const chosen = (await choose(fresh, listed)).groups;
      return chosen.length > 0 ? planner.planFor(chosen) : null;
    });
    await runPending();
  });
}

/**
 * Refuses to plan while a write in flight may touch the chosen file groups. Hudi runs only plans that claim
 * their file groups, and such a plan fails any write to them that has not seen it.
 */
async function refuseBehindWrites(table: HudiTable, { groups }: Choice, onlyAppends: boolean): Promise<void> {
  const partitions = groups.map(({ partition }) => partition);
  for (const instant of groups.length > 0 ? await liveWrites(table, DEFAULT_TIMING) : []) {
    const profile = await announcedProfileOf(table, instant, onlyAppends);
    if (profile && !partitionsWithUnplacedInserts(profile).some((each) => partitions.includes(each)))
      continue;
    throw new TableBusyError(
      `${table.storage.location}: the write ${instant.time} is in flight, and may be about to change a file ` +
        'group of the plan. Try again between writes, or use the native engine.',
    );
  }
}

/** Has Hudi write the files, and then lets it commit. The files are verified after the commit. */
export function runClustering(
  job: SparkJob,
  { instant: { time }, plan }: PendingClustering,
  settings: ClusteringSettings,
): Promise<SparkReceipt | null> {
  return attemptOnSpark(job, CLUSTERING, time, async ({ table, instant, commit }) => {
    const inputs = await checkedInputsOf(table, { instant, plan });
    job.execution.onProgress(`Hudi is clustering ${time}`);
    // Hudi takes the strategy and the sort order from its settings, whatever the plan says.
    const strategy = plan.strategy.includes('.JavaSortAndSize') ? SORT_AND_SIZE : plan.strategy;
    const { sortBy, layout } = orderOfPlan(plan, settings);
    await job.open({
      ...spelt(['clustering.execution.strategy.class'], strategy),
      ...(sortBy.length > 0 && spelt(['clustering.plan.strategy.sort.columns'], sortBy.join(','))),
      ...spelt(['layout.optimize.strategy'], layout.toUpperCase()),
    });
    await job.run('cluster', { instant: time });
    await commit(async (hold) => {
      await assertNoConflict(hold.table, table, time, reachesAny(inputs));
      await hold.storage.write(markPathOf(time), Buffer.alloc(0));
    });
    job.execution.onProgress(`Verifying ${time}`);
    const { method, limitedBy, ...found } = await verifyClustering(job.execution, time, job.settings);
    return {
      plannedBy: plannerOf(plan.extraMetadata),
      ...found,
      verification: { method, when: 'after-commit', limitedBy },
    };
  });
}

async function orderOf(
  table: HudiTable,
  groups: FileGroup[],
  settings: ClusteringSettings,
): Promise<SortOrder> {
  const { sortBy = [], layout = 'linear' } = settings;
  const shape =
    sortBy.length > 0 &&
    (await plainShapeOf(
      table,
      groups.flatMap((group) => latestSliceOf(group) ?? []),
    ));
  return shape
    ? withEarlierSorts(table, sortOrderOf(shape, sortBy, layout))
    : { layout: 'linear', columns: [] };
}

async function checkedInputsOf(table: HudiTable, pending: PendingClustering): Promise<FileSlice[]> {
  const slices = (await groupsOfPlan(table, pending)).flatMap((group) => group.slices);
  await refuseOutsidePaths(table, pending.instant);
  await refuseOverlookedLogs(
    table,
    pending.instant.time,
    pending.plan.groups.flatMap((group) => group.slices),
    slices,
  );
  return slices;
}
