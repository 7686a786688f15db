import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LaketenderError } from '../errors.ts';
import { markerFolderOf, MARKERS_ROOT } from '../file-group/markers.ts';
import type { HeldLock } from '../lock/lock.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { nextInstantTime } from '../timeline/clock.ts';
import { encodeCompactionPlan, type CompactionPlan } from '../timeline/compaction-plan.ts';
import { tidying, underLock, type ServiceContext } from './context.ts';
import { behind, raiseFence, type Fence } from './fence.ts';
import { removeLeftovers } from './leftovers.ts';
import { checkPlannable, serviceableIndexes } from './serviceable.ts';

export type PlanMaker = (fresh: HudiTable) => Promise<CompactionPlan | null>;

export function schedulePlan(context: ServiceContext, makePlan: PlanMaker): Promise<string | null> {
  return changingTimeline(context, async (fence, held) => {
    const table = await reloadTable(context.table);
    const indexes = await serviceableIndexes(table);
    await tidying(context, () => removeLeftovers(context, fence, table));
    const plan = await makePlan(table);
    if (!plan) return null;

    // Writers of table version 6 start without the lock, so one can have started while we planned.
    const latest = await reloadTable(table);
    checkPlannable(latest);
    const time = nextInstantTime(context.clock, latest.timeline, indexes?.metadata.timeline.newestTime);
    const path = latest.timeline.layout.pendingPath(time, 'compaction', 'requested');
    context.signal?.throwIfAborted();
    await held.verify();
    if (!(await fence.storage.create(path, encodeCompactionPlan(plan)))) {
      throw new LaketenderError(
        `${table.storage.describe(path)} was written by someone who does not hold the lock.`,
      );
    }
    await waitOutClockSkew(context);
    return time;
  });
}

/** A write that has seen the plan puts its logs in the plan's slice, so the plan must then stay. */
export function withdrawPlan(context: ServiceContext, time: string): Promise<boolean> {
  const isUnseen = ({ timeline }: HudiTable): boolean =>
    timeline.instants.every((instant) => (instant.completionTime ?? instant.time) <= time) &&
    timeline.pendingWrites.every(({ action }) => action === 'compaction');

  // A cancelled service still cleans up after itself.
  return changingTimeline({ ...context, signal: undefined }, async (fence) => {
    const table = await reloadTable(context.table);
    const instant = table.timeline.writeAt(time);
    if (instant?.state !== 'requested' || !isUnseen(table)) return false;
    if ((await table.storage.listNames(markerFolderOf(time))).length > 0) return false;
    const path = table.timeline.pathOf(instant);
    const plan = await table.storage.read(path);
    await fence.storage.delete(path);
    if (isUnseen(await reloadTable(table))) return true;
    await fence.storage.write(path, plan);
    return false;
  });
}

/** Holds the lock until no writer's clock can still be before a time that we drew. */
export async function waitOutClockSkew({ hasWriters, timing }: ServiceContext): Promise<void> {
  if (hasWriters) await sleep(timing.clockSkewMs);
}

function changingTimeline<T>(
  context: ServiceContext,
  work: (fence: Fence, held: HeldLock) => Promise<T>,
): Promise<T> {
  const token = randomUUID();
  return underLock(context, token, async (held) => {
    const fence = await raiseFence(context.storage, MARKERS_ROOT, token);
    try {
      // Whoever freed our lock before the fence stood could not remove it.
      await held.verify();
      return await behind(fence, 'the planning', () => work(fence, held));
    } finally {
      await tidying(context, () => context.storage.deleteFolder(fence.folder));
    }
  });
}
