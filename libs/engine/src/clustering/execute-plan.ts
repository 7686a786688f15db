import * as format from '@laketender/table-format';
import { sumOfRows } from '../base-file/checksum.ts';
import { byPartition } from '../base-file/published-file.ts';
import { onWorkbenches } from '../duckdb/workshop.ts';
import { shapeOfPlan } from '../merge/table-shape.ts';
import { attemptPlan, type Execution } from '../service/execution.ts';
import type { ClusteringSettings } from '../service/options.ts';
import { assertNoConflict } from '../service/other-writes.ts';
import { totalOf } from '../service/outcome.ts';
import { plannerOf } from '../service/planning.ts';
import { clusterGroup } from './cluster-group.ts';
import { groupsOfPlan, reachesAny, type PendingClustering } from './pending-plan.ts';
import { LAYOUT_KEY } from './plan.ts';
import type { ClusteringReceipt } from './receipt.ts';
import { overallSkipping } from './skipping.ts';
import { sortOrderOf, type SortOrder } from './sort-order.ts';

/** Runs a pending plan to its commit. Null if someone else has completed or withdrawn it. */
export function executePlan(
  { instant: { time }, plan }: PendingClustering,
  execution: Execution,
  settings: ClusteringSettings,
): Promise<ClusteringReceipt | null> {
  return attemptPlan(execution, format.CLUSTERING, time, async (attempt, table, instant) => {
    const groups = await groupsOfPlan(table, { instant, plan });
    const slices = groups.flatMap((group) => group.slices);
    const shape = await shapeOfPlan(table, slices);
    const order = sortOrderOf(shape, plan.sortBy, layoutOf(plan, settings));
    const recordIndex = await format.RecordIndexChanges.open(table, time, execution.session.clock);

    execution.onProgress(
      `Clustering ${slices.length} file ${slices.length === 1 ? 'group' : 'groups'} as ${time}`,
    );
    let done = 0;
    const clustered = await onWorkbenches(groups, execution, async (bench, group) => {
      const result = await clusterGroup(bench, group, { shape, order, attempt, recordIndex });
      execution.onProgress(
        `Verified ${++done} of ${groups.length}: ${group.partition || '.'}, ${result.receipt.rows} rows`,
      );
      return result;
    });

    const files = clustered.flatMap((group) => group.files);
    await attempt.commit({
      files: files.map(({ file }) => file),
      metadata: {
        partitionToWriteStats: byPartition(
          files,
          ({ file }) => file.partition,
          ({ stat }) => stat,
        ),
        partitionToReplaceFileIds: byPartition(
          slices,
          ({ partition }) => partition,
          ({ fileId }) => fileId,
        ),
        compacted: false,
        operationType: 'CLUSTER',
        extraMetadata: shape.recorded,
      },
      prepare: (hold) => assertNoConflict(hold.table, table, time, reachesAny(slices)),
      movedKeys: recordIndex?.finish() ?? null,
    });
    const receipts = clustered.map(({ receipt }) => receipt);
    return {
      service: 'clustering' as const,
      plannedBy: plannerOf(plan.extraMetadata),
      verified: true,
      ...sumOfRows(receipts),
      before: totalOf(receipts.map(({ before }) => before)),
      after: totalOf(receipts.map(({ after }) => after)),
      sortBy: plan.sortBy,
      layout: order.layout,
      skipping: overallSkipping(receipts),
      groups: receipts,
    };
  });
}

/** A writer's plan names its sort columns, but its layout is known only to the writer's settings. */
export function layoutOf(
  { extraMetadata }: format.ClusteringPlan,
  { layout = 'linear' }: ClusteringSettings,
): SortOrder['layout'] {
  return (extraMetadata[LAYOUT_KEY] ?? layout) === 'zorder' ? 'zorder' : 'linear';
}
