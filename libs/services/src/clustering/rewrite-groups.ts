import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { byPartition } from '@laketender/engine/base-file/published-file';
import { shapeOfPlan } from '@laketender/engine/merge/table-shape';
import type { ClusteringUnit } from '@laketender/engine/rewrite/cluster-group';
import {
  clusteringUnitsOf,
  joinClusteringResults,
  type ClusteringResult,
} from '@laketender/engine/rewrite/clustering-units';
import { overallSkipping } from '@laketender/engine/rewrite/skipping';
import { totalOf } from '@laketender/engine/run/file-totals';
import { sortOrderOf } from '@laketender/engine/sort/sort-order';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import type { ServiceResult } from '@laketender/table-format/transaction/rewrite';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import { assertEachRewrittenOnce, runUnits, slotsFor, type Work } from '../service/units.ts';
import type { SliceGroup } from './plan.ts';
import type { ClusteringReceipt } from './receipt.ts';

type Order = Pick<ClusteringUnit, 'sortBy' | 'layout'>;

export type ClusteringWork = Order & Work<'clustering'>;

export interface Rewritten {
  result: ServiceResult;
  receipt: Omit<AttemptResult<ClusteringReceipt>, 'plannedBy'>;
}

/** Writes, verifies and publishes the new file groups. It commits nothing. */
export async function rewriteGroups(
  claimed: ClaimedPlan,
  groups: SliceGroup[],
  order: Order,
): Promise<Rewritten> {
  const { instant, onProgress } = claimed;
  const work = await splitClustering(claimed, groups, order);
  const count = groups.reduce((sum, { slices }) => sum + slices.length, 0);
  onProgress(`Clustering ${count} file ${count === 1 ? 'group' : 'groups'} as ${instant.time}`);
  const { results, ...shared } = await runUnits(claimed, 'clustering', work);
  const { result, receipt } = describeRewritten(claimed, work, results);
  return { result, receipt: { ...receipt, ...shared } };
}

export async function splitClustering(
  claimed: ClaimedPlan,
  groups: SliceGroup[],
  { sortBy, layout }: Order,
): Promise<ClusteringWork> {
  const slices = groups.flatMap((group) => group.slices);
  const shape = await shapeOfPlan(claimed.table, slices, claimed.instant.time);
  const order = { sortBy, layout: sortOrderOf(shape, sortBy, layout).layout };
  return { ...order, shape, units: clusteringUnitsOf(groups, order), slots: await slotsFor(claimed, slices) };
}

/** Turns the results of all the plan's units into one commit and its receipt. */
export function describeRewritten(
  claimed: ClaimedPlan,
  { shape, units, sortBy, layout }: ClusteringWork,
  results: ClusteringResult[],
): Rewritten {
  const { groups: clustered, movedKeys } = joinClusteringResults(results);
  const slices = units.flatMap((unit) => unit.slices);
  const replaced = clustered.flatMap(({ receipt: { partition, replacedFileIds } }) =>
    replacedFileIds.map((fileId) => ({ partition, fileId })),
  );
  assertEachRewrittenOnce(claimed, slices, replaced);
  const slicesByKey = new Map(slices.map((slice) => [fileGroupKey(slice.partition, slice.fileId), slice]));
  const files = clustered.flatMap((group) => group.files);
  const receipts = clustered.map(({ receipt }) => receipt);
  return {
    result: {
      files: files.map(({ file }) => file),
      rewritten: clustered.map(({ files, receipt: { partition, replacedFileIds } }) => ({
        inputs: replacedFileIds.map((fileId) => slicesByKey.get(fileGroupKey(partition, fileId))!),
        outputs: files.map(({ file }) => file),
      })),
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
        operationType: CLUSTERING.operationType,
        extraMetadata: shape.recorded,
      },
      movedKeys,
    },
    receipt: {
      service: 'clustering',
      engine: 'native',
      verified: true,
      ...sumOfRows(receipts),
      before: totalOf(receipts.map(({ before }) => before)),
      after: totalOf(receipts.map(({ after }) => after)),
      sortBy,
      layout,
      skipping: overallSkipping(receipts),
      groups: receipts,
    },
  };
}
