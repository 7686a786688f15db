import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { byPartition } from '@laketender/engine/base-file/published-file';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { shapeOfPlan } from '@laketender/engine/merge/table-shape';
import { totalOf } from '@laketender/engine/run/file-totals';
import { sortOrderOf, type SortOrder } from '@laketender/engine/sort/sort-order';
import { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import type { ServiceResult } from '@laketender/table-format/transaction/rewrite';
import type { Attempted, Execution } from '../service/execution.ts';
import { clusterGroup } from './cluster-group.ts';
import type { SliceGroup } from './plan.ts';
import type { ClusteringReceipt } from './receipt.ts';
import { overallSkipping } from './skipping.ts';

export interface Rewrite {
  groups: SliceGroup[];
  sortBy: string[];
  layout: SortOrder['layout'];
}

export interface Rewritten {
  result: ServiceResult;
  receipt: Omit<ClusteringReceipt, keyof Attempted<unknown> | 'plannedBy'>;
}

/** Writes, verifies and publishes the new file groups. It commits nothing. */
export async function rewriteGroups(
  attempt: Attempt,
  table: HudiTable,
  { groups, sortBy, layout }: Rewrite,
  execution: Execution,
): Promise<Rewritten> {
  const time = attempt.instantTime;
  const slices = groups.flatMap((group) => group.slices);
  const shape = await shapeOfPlan(table, slices);
  const order = sortOrderOf(shape, sortBy, layout);
  const recordIndex = await RecordIndexChanges.open(table, time, execution.session.clock);

  execution.onProgress(
    `Clustering ${slices.length} file ${slices.length === 1 ? 'group' : 'groups'} as ${time}`,
  );
  let done = 0;
  const clustered = await onDuckDbPool(groups, execution, async (db, group) => {
    const result = await clusterGroup(db, group, { shape, order, attempt, recordIndex });
    execution.onProgress(
      `Verified ${++done} of ${groups.length}: ${group.partition || '.'}, ${result.receipt.rows} rows`,
    );
    return result;
  });

  const files = clustered.flatMap((group) => group.files);
  const receipts = clustered.map(({ receipt }) => receipt);
  return {
    result: {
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
        operationType: CLUSTERING.operationType,
        extraMetadata: shape.recorded,
      },
      movedKeys: recordIndex?.finish() ?? null,
    },
    receipt: {
      service: 'clustering',
      verified: true,
      ...sumOfRows(receipts),
      before: totalOf(receipts.map(({ before }) => before)),
      after: totalOf(receipts.map(({ after }) => after)),
      sortBy,
      layout: order.layout,
      skipping: overallSkipping(receipts),
      groups: receipts,
    },
  };
}
