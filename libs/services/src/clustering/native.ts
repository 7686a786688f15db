import { mapConcurrent } from '@laketender/common/concurrency';
import { shareMemory } from '@laketender/engine/duckdb/memory';
import { prepareSlice, SLICE_CONCURRENCY } from '@laketender/engine/merge/prepare-slice';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { assertNoConflict } from '@laketender/engine/run/other-writes';
import { sortOrderOf } from '@laketender/engine/sort/sort-order';
import type { FileGroup } from '@laketender/table-format/file-group/file-slice';
import type { ClusteringPlan } from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { plannerOf } from '../service/planning.ts';
import { checkKeysAreStored } from '../service/replacement.ts';
import { latestSlicesOf } from '../service/selection.ts';
import { clusterUnclaimed } from './cluster-unclaimed.ts';
import { withEarlierSorts } from './earlier-sorts.ts';
import { groupsOfPlan, orderOfPlan, reachesAny } from './pending-plan.ts';
import type { ClusteringReceipt } from './receipt.ts';
import { rewriteGroups } from './rewrite-groups.ts';
import type { ClusteringAdmission, ClusteringOptions, ClusteringOutcome, ClusteringSteps } from './steps.ts';

export async function nativeClustering(
  executor: Executor,
  options: ClusteringOptions,
): Promise<ClusteringSteps> {
  const execution = await executor.execution();
  shareMemory(execution.memoryBytes, 1);
  return {
    admit: (table, groups) => admit(table, groups, options),
    execute: (claimed, plan) => execute(claimed, plan, options),
    async clusterAnew(planner, { groups }) {
      const partitions = [...new Set(groups.map(({ partition }) => partition))];
      return clusterUnclaimed(execution, planner, partitions, await execution.writerProfile());
    },
    reportUnfinished: (outcome, times) => reportUnfinished(outcome, times, options),
  };
}

async function admit(
  table: HudiTable,
  groups: FileGroup[],
  options: ClusteringOptions,
): Promise<ClusteringAdmission | null> {
  const latest = latestSlicesOf(groups);
  const shape = await shapeOf(table, latest);
  if (!shape) return null;
  return {
    sortOrder() {
      shape.committed.assertNoGroupLost(latest);
      checkKeysAreStored(table);
      return withEarlierSorts(table, sortOrderOf(shape, options.sortBy ?? [], options.layout ?? 'linear'));
    },
    groupsOf(pending) {
      const { sortBy, layout } = orderOfPlan(pending.plan, options);
      // This refuses a plan that sorts by a column which the table lacks.
      sortOrderOf(shape, sortBy, layout);
      return groupsOfPlan(table, pending);
    },
    choose: (planner) => planner.choose(table, groups),
    async checkInputs(slices) {
      await mapConcurrent(SLICE_CONCURRENCY, slices, (slice) => prepareSlice(shape, slice));
    },
  };
}

async function execute(
  claimed: ClaimedPlan,
  plan: ClusteringPlan,
  options: ClusteringOptions,
): Promise<AttemptResult<ClusteringReceipt>> {
  const { attempt, table, instant } = claimed;
  const groups = await groupsOfPlan(table, { instant, plan });
  const { result, receipt } = await rewriteGroups(claimed, groups, orderOfPlan(plan, options));
  const reaches = reachesAny(groups.flatMap(({ slices }) => slices));
  await attempt.commit({
    ...result,
    prepare: (hold) => assertNoConflict(hold.table, table, instant.time, reaches),
  });
  return { ...receipt, plannedBy: plannerOf(plan.extraMetadata) };
}

/** Reports each placeholder as a plan without file groups. */
function reportUnfinished(
  { status, plans, receipts, reason }: ClusteringOutcome,
  times: string[],
  { dryRun }: ClusteringOptions,
): ClusteringOutcome {
  const nothing = { files: 0, bytes: 0, partitions: [], fileGroups: 0, outputs: 0 };
  const notes = times.map((time) =>
    dryRun
      ? `The clustering ${time} is unfinished, and would be removed once its run is dead.`
      : `The clustering ${time} of an earlier run is no longer pending.`,
  );
  return {
    status: dryRun ? 'dry-run' : status,
    plans: [...times.map((instant) => ({ instant, ...nothing })), ...plans],
    receipts: receipts.map((each) =>
      each.plannedBy === 'laketender' ? { ...each, rolledBackAttempt: true } : each,
    ),
    reason: [...notes, reason ?? []].flat().join(' '),
  };
}
