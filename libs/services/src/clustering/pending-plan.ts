import { DamagedFileError, RefusedError, UnsupportedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { byPartition } from '@laketender/engine/base-file/published-file';
import type { ClusteringUnit } from '@laketender/engine/rewrite/cluster-group';
import { firstConflict, type Overlaps } from '@laketender/engine/run/other-writes';
import { fileGroupKey, latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import {
  readReplaceRequest,
  type ClusteringGroup,
  type ClusteringPlan,
} from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { isPlaceholder } from '@laketender/table-format/transaction/clustering-placeholder';
import { plannerOf, refuseLaterSchema } from '../service/planning.ts';
import { LAYOUT_KEY, SORT_AND_SIZE, type SliceGroup } from './plan.ts';

export interface PendingClustering {
  instant: Instant;
  plan: ClusteringPlan;
}

/**
 * The supported strategies, which all write rows to new file groups. Others keep file ids or split buckets.
 */
const STRATEGIES = [
  SORT_AND_SIZE,
  'org.apache.hudi.client.clustering.run.strategy.JavaSortAndSizeExecutionStrategy',
  'org.apache.hudi.client.clustering.run.strategy.SparkBinaryCopyClusteringExecutionStrategy',
  'org.apache.hudi.client.clustering.run.strategy.SparkStreamCopyClusteringExecutionStrategy',
];

/** The pending plans that claim file groups. A placeholder is never resumed. */
export async function pendingClusterings(table: HudiTable): Promise<PendingClustering[]> {
  const found: PendingClustering[] = [];
  for (const instant of table.timeline.pendingWrites) {
    const plan = (await readReplaceRequest(table, instant))?.clustering;
    if (plan && !isPlaceholder(plan)) found.push({ instant, plan });
  }
  return found;
}

/**
 * Returns a plan's slices as a reader finds them on storage, so that a log the plan overlooked is not lost.
 */
export async function groupsOfPlan(
  table: HudiTable,
  { instant, plan }: PendingClustering,
): Promise<SliceGroup[]> {
  const { storage } = table;
  if (!table.forHudi && !STRATEGIES.includes(plan.strategy)) {
    throw new UnsupportedError(
      `${storage.location}: the clustering plan ${instant.time} has the strategy ${plan.strategy}, which is not supported.`,
    );
  }
  await refuseLaterSchema(table, instant);
  const planned = plan.groups.flatMap(({ slices }) => slices);
  const conflict = await firstConflict(
    table,
    instant.time,
    ({ time }) => time < instant.time,
    reachesAny(planned),
  );
  if (conflict) {
    throw new RefusedError(
      `${storage.location}: the clustering plan ${instant.time} and the ${conflict.action} ${conflict.time} have a file ` +
        `group in common. Roll back ${conflict.state === 'completed' ? 'the plan' : 'one of them'}.`,
    );
  }
  const groups = await listFileGroups(table, [...new Set(planned.map(({ partition }) => partition))]);
  const latest = new Map(
    groups.map((group) => [fileGroupKey(group.partition, group.fileId), latestSliceOf(group)]),
  );
  const take = ({ partition, fileId }: ClusteringGroup['slices'][number]): FileSlice => {
    const key = fileGroupKey(partition, fileId);
    const slice = latest.get(key);
    // A file group that a plan names twice would have its rows doubled.
    if (slice && latest.delete(key)) return slice;
    const cause = `the clustering plan ${instant.time} needs this file group, but it is missing or named twice`;
    throw new DamagedFileError(storage.describe(key), cause);
  };
  return plan.groups.flatMap(({ slices, outputs }) =>
    Object.entries(byPartition(slices, ({ partition }) => partition, take)).map(([partition, own]) => ({
      partition,
      slices: own,
      outputs: Math.max(1, Math.round((outputs * own.length) / slices.length)),
    })),
  );
}

export function reachesAny(slices: { partition: string; fileId: string }[]): Overlaps {
  return (affected) => slices.some(({ partition, fileId }) => affected.touchesGroup(partition, fileId));
}

/**
 * Returns a plan's sort order. `settings` supply what a writer's plan leaves to the writer's own settings:
 * always the layout, and before Hudi 1.2 the sort columns of a Flink job.
 */
export function orderOfPlan(
  { sortBy, extraMetadata }: ClusteringPlan,
  settings: SettingsOf<'clustering'>,
): Pick<ClusteringUnit, 'sortBy' | 'layout'> {
  const isOpen = sortBy.length === 0 && plannerOf(extraMetadata) === 'writer';
  return {
    sortBy: isOpen ? (settings.sortBy ?? []) : sortBy,
    layout: (extraMetadata[LAYOUT_KEY] ?? settings.layout) === 'zorder' ? 'zorder' : 'linear',
  };
}
