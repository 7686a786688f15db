import { DELETE_PARTITION, encodeReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { encodeCommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import type { TimelineLayout } from '@laketender/table-format/timeline/layout';
import type { ReplacementKind } from '@laketender/table-format/transaction/discard';

/**
 * The service kind for dropping partitions. Its plan is the request's extra metadata. It writes no data file,
 * but unlike a clean it can be rolled back.
 */
export function partitionDropKind(layout: TimelineLayout): ReplacementKind<Record<string, string>> {
  return {
    name: 'partition expiry',
    operationType: DELETE_PARTITION,
    actionIn: () => 'replacecommit',
    encodePlan: (extraMetadata, { storage }) =>
      encodeReplaceRequest({ operationType: DELETE_PARTITION, clustering: null, extraMetadata }, storage),
    // A writer's conflict check assumes that an empty inflight file belongs to a clustering, and fails when
    // it finds no clustering plan.
    inflightContent: () =>
      encodeCommitMetadata(
        { partitionToWriteStats: {}, compacted: false, extraMetadata: {}, operationType: DELETE_PARTITION },
        layout,
      ),
    output: { marker: 'CREATE', partitionsOf: () => Promise.resolve([]) },
  };
}
