import {
  encodeClusteringRequest,
  readReplaceRequest,
  type ClusteringPlan,
} from '../instants/replace-request.ts';
import { partitionsOfPlan } from './clustering-placeholder.ts';
import type { ReplacementKind } from './discard.ts';

export const CLUSTERING: ReplacementKind<ClusteringPlan> = {
  name: 'clustering',
  operationType: 'CLUSTER',
  actionIn: ({ clusteringAction }) => clusteringAction,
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
