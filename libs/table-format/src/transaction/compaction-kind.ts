import { TableBusyError } from '@laketender/common/errors';
import type { HudiTable } from '../table/hudi-table.ts';
import { encodeCompactionPlan, type CompactionPlan } from '../timeline/compaction-plan.ts';
import { isWrite } from '../timeline/instant.ts';
import type { ServiceKind } from './service-kind.ts';

export const COMPACTION: ServiceKind<CompactionPlan> = {
  name: 'compaction',
  actionIn: () => 'compaction',
  encodePlan: encodeCompactionPlan,
  checkPlannable,
  precedesWrites: true,
  output: {
    marker: 'MERGE',
    partitionsOf: async ({ timeline }, instant) =>
      (await timeline.compactionPlan(instant)).operations.map(({ partition }) => partition),
  },
  // A write that has seen the plan puts its logs in the plan's slice, so the plan must then stay.
  canWithdraw: ({ timeline }, time) =>
    timeline.instants.filter(isWrite).every((instant) => (instant.completionTime ?? instant.time) <= time) &&
    timeline.pendingWrites.every(({ action }) => action === 'compaction'),
};

/**
 * Refuses to plan a compaction while a write is pending whose rows the plan would lose. It writes nothing.
 */
export function checkPlannable({ config, timeline, storage }: HudiTable): void {
  if (config.features.logs.slicedByCompletionTime) return;
  const pending = timeline.pendingWrites.find(
    ({ action }) => action === 'deltacommit' || action === 'commit',
  );
  if (pending) {
    throw new TableBusyError(
      `${storage.location}: the write ${pending.time} is still pending, and on table version ${config.version} a compaction ` +
        'planned behind it can lose its rows. Let it finish, or roll it back.',
    );
  }
}
