import { encodeCommitMetadata } from '../timeline/commit-metadata.ts';
import type { TimelineLayout } from '../timeline/layout.ts';
import type { ServiceKind } from '../transaction/service-kind.ts';
import { encodeReplaceRequest, readReplaceRequest, type ClusteringPlan } from './replace-request.ts';

export const CLUSTERING: ServiceKind<ClusteringPlan> = {
  name: 'clustering',
  actionIn: ({ hasCompletionTimes }) => (hasCompletionTimes ? 'clustering' : 'replacecommit'),
  encodePlan: (clustering, { storage }) =>
    encodeReplaceRequest({ operationType: 'CLUSTER', clustering, extraMetadata: {} }, storage),
  output: {
    marker: 'CREATE',
    async partitionsOf(table, instant) {
      const groups = (await readReplaceRequest(table, instant))?.clustering?.groups ?? [];
      return groups.flatMap(({ slices }) => slices.map(({ partition }) => partition));
    },
  },
};

export const DELETE_PARTITION = 'DELETE_PARTITION';

/** Its plan is the request's extra metadata. It writes no file, but unlike a clean it can be taken back. */
export function partitionDropKind(layout: TimelineLayout): ServiceKind<Record<string, string>> {
  return {
    name: 'partition expiry',
    actionIn: () => 'replacecommit',
    encodePlan: (extraMetadata, { storage }) =>
      encodeReplaceRequest({ operationType: DELETE_PARTITION, clustering: null, extraMetadata }, storage),
    // A writer's conflict check takes an empty inflight file for a clustering's, and fails for want of its plan.
    inflightContent: () =>
      encodeCommitMetadata(
        { partitionToWriteStats: {}, compacted: false, extraMetadata: {}, operationType: DELETE_PARTITION },
        layout,
      ),
    output: { marker: 'CREATE', partitionsOf: () => Promise.resolve([]) },
  };
}
