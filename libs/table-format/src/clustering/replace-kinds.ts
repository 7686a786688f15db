import {
  encodeClusteringRequest,
  encodeReplaceRequest,
  readReplaceRequest,
  type ClusteringPlan,
} from '../instants/replace-request.ts';
import { encodeCommitMetadata } from '../timeline/commit-metadata.ts';
import type { TimelineLayout } from '../timeline/layout.ts';
import type { ReplacementKind } from '../transaction/discard.ts';
import { partitionsOfPlan } from './placeholder.ts';

export const CLUSTERING: ReplacementKind<ClusteringPlan> = {
  name: 'clustering',
  operationType: 'CLUSTER',
  actionIn: ({ hasCompletionTimes }) => (hasCompletionTimes ? 'clustering' : 'replacecommit'),
  encodePlan: encodeClusteringRequest,
  output: {
    marker: 'CREATE',
    async partitionsOf(table, instant) {
      const plan = (await readReplaceRequest(table, instant))?.clustering;
      if (!plan) return [];
      return partitionsOfPlan(plan, table.storage.describe(table.timeline.pathOf(instant, 'requested')));
    },
  },
};

export const DELETE_PARTITION = 'DELETE_PARTITION';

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
