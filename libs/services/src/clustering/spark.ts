import { RefusedError, TableBusyError } from '@laketender/common/errors';
import { assertNoConflict, partitionsWithUnplacedInserts } from '@laketender/engine/run/other-writes';
import { sortOrderOf, type SortOrder } from '@laketender/engine/sort/sort-order';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import type { FileGroup } from '@laketender/table-format/file-group/file-slice';
import type { ClusteringPlan } from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { announcedProfileOf, liveWrites } from '@laketender/table-format/transaction/writes-in-flight';
import type { AttemptResult, ClaimedPlan, Execution } from '../service/execution.ts';
import { plannerOf, scheduleFromListing } from '../service/planning.ts';
import { latestSlicesOf } from '../service/selection.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { spelt } from '../spark/guards.ts';
import { handOver } from '../spark/hand-over.ts';
import { assertNoGroupLost, checkInputs, refuseOverlookedLogs } from '../spark/input-checks.ts';
import type { SparkJob } from '../spark/job.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { plainShapeOf } from '../spark/verification/plain-shape.ts';
import { withEarlierSorts } from './earlier-sorts.ts';
import { groupsOfPlan, orderOfPlan, reachesAny, type PendingClustering } from './pending-plan.ts';
import { SORT_AND_SIZE, type Choice, type Planner, type SliceGroup } from './plan.ts';
import type { ClusteringAdmission, ClusteringOptions, ClusteringSteps } from './steps.ts';
import { markPathOf, verifyClustering } from './verify-after-commit.ts';

export async function sparkClustering(job: SparkJob, options: ClusteringOptions): Promise<ClusteringSteps> {
  const execution = await job.execution();
  return {
    admit: (table, groups) => admit(execution, table, groups, options),
    execute: (claimed, plan) => execute(job, claimed, plan, options),
    async clusterAnew(planner) {
      const choose = await chooserOf(execution, planner);
      await scheduleFromListing(execution, CLUSTERING, async (fresh, listed) => {
        const { groups } = await choose(fresh, listed);
        return groups.length > 0 ? planner.planFor(groups) : null;
      });
      return { kind: 'scheduled' };
    },
  };
}

async function admit(
  execution: Execution,
  table: HudiTable,
  groups: FileGroup[],
  options: ClusteringOptions,
): Promise<ClusteringAdmission> {
  await assertNoGroupLost(table, groups);
  return {
    sortOrder: () => orderOf(table, groups, options),
    groupsOf: (pending) => checkedGroupsOf(table, pending),
    async choose(planner, hasPendingPlans) {
      const choose = await chooserOf(execution, planner);
      return choose(table, groups).catch((error: unknown) => {
        // A write in flight prevents a new plan, but a pending plan that the write has seen can still run.
        if (!(error instanceof RefusedError) || !hasPendingPlans) throw error;
        return { groups: [], notes: [error.message] };
      });
    },
    checkInputs: (slices) => checkInputs(execution, slices),
  };
}

/** Returns a function that chooses what to cluster, and refuses a choice whose plan could fail a write in flight. */
async function chooserOf(
  { session, writerProfile }: Execution,
  planner: Planner,
): Promise<(table: HudiTable, groups: FileGroup[]) => Promise<Choice>> {
  const onlyAppends = (await writerProfile()).job === 'append';
  return async (table, groups) => {
    const choice = await planner.choose(table, groups);
    if (session.hasWriters) await refuseBehindWrites(table, choice, onlyAppends);
    return choice;
  };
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
function execute(
  job: SparkJob,
  claimed: ClaimedPlan,
  plan: ClusteringPlan,
  options: ClusteringOptions,
): Promise<AttemptResult<SparkReceipt>> {
  const { table, instant, onProgress } = claimed;
  const { time } = instant;
  return handOver(job, claimed, async (commit) => {
    const inputs = (await checkedGroupsOf(table, { instant, plan })).flatMap(({ slices }) => slices);
    onProgress(`Hudi is clustering ${time}`);
    // Hudi takes the strategy and the sort order from its settings, whatever the plan says.
    const strategy = plan.strategy.includes('.JavaSortAndSize') ? SORT_AND_SIZE : plan.strategy;
    const { sortBy, layout } = orderOfPlan(plan, options);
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
    onProgress(`Verifying ${time}`);
    const { method, limitedBy, ...found } = await verifyClustering(claimed, time, job.settings);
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
  settings: ClusteringOptions,
): Promise<SortOrder> {
  const { sortBy = [], layout = 'linear' } = settings;
  const shape = sortBy.length > 0 && (await plainShapeOf(table, latestSlicesOf(groups)));
  return shape
    ? withEarlierSorts(table, sortOrderOf(shape, sortBy, layout))
    : { layout: 'linear', columns: [] };
}

async function checkedGroupsOf(table: HudiTable, pending: PendingClustering): Promise<SliceGroup[]> {
  const groups = await groupsOfPlan(table, pending);
  await refuseOutsidePaths(table, pending.instant);
  await refuseOverlookedLogs(
    table,
    pending.instant.time,
    pending.plan.groups.flatMap(({ slices }) => slices),
    groups.flatMap(({ slices }) => slices),
  );
  return groups;
}
