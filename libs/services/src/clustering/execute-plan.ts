import type { ClusteringSettings } from '@laketender/engine/run/options';
import { assertNoConflict } from '@laketender/engine/run/other-writes';
import type { ClusteringPlan } from '@laketender/table-format/instants/replace-request';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { attemptPlan, type Execution } from '../service/execution.ts';
import { plannerOf } from '../service/planning.ts';
import { groupsOfPlan, reachesAny, type PendingClustering } from './pending-plan.ts';
import { LAYOUT_KEY } from './plan.ts';
import type { ClusteringReceipt } from './receipt.ts';
import { rewriteGroups, type Rewrite } from './rewrite-groups.ts';

/**
 * Runs a pending plan that claims its file groups. Returns null if another process has completed or withdrawn
 * the plan.
 */
export function executePlan(
  { instant: { time }, plan }: PendingClustering,
  execution: Execution,
  settings: ClusteringSettings,
): Promise<ClusteringReceipt | null> {
  return attemptPlan(execution, CLUSTERING, time, async (attempt, table, instant) => {
    const groups = await groupsOfPlan(table, { instant, plan });
    const rewrite = { groups, ...orderOfPlan(plan, settings) };
    const { result, receipt } = await rewriteGroups(attempt, table, rewrite, execution);
    const reaches = reachesAny(groups.flatMap(({ slices }) => slices));
    await attempt.commit({
      ...result,
      prepare: (hold) => assertNoConflict(hold.table, table, time, reaches),
    });
    return { ...receipt, plannedBy: plannerOf(plan.extraMetadata) };
  });
}

/**
 * Returns a plan's sort order. `settings` supply what a writer's plan leaves to the writer's own settings:
 * always the layout, and before Hudi 1.2 the sort columns of a Flink job.
 */
export function orderOfPlan(
  { sortBy, extraMetadata }: ClusteringPlan,
  settings: ClusteringSettings,
): Pick<Rewrite, 'sortBy' | 'layout'> {
  const isOpen = sortBy.length === 0 && plannerOf(extraMetadata) === 'writer';
  return {
    sortBy: isOpen ? (settings.sortBy ?? []) : sortBy,
    layout: (extraMetadata[LAYOUT_KEY] ?? settings.layout) === 'zorder' ? 'zorder' : 'linear',
  };
}
