import { LaketenderError } from '@laketender/common/errors';
import { markerFolderOf } from '../file-group/markers.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import type { ServiceContext } from './context.ts';
import { exclusively, type LockedTimeline } from './locked-table.ts';
import { timeBeforeWrites } from './plan-time.ts';
import { instantOf, type ServiceKind } from './service-kind.ts';

export type PlanMaker<Plan> = (fresh: HudiTable) => Promise<Plan | null>;

export function schedulePlan<Plan>(
  context: ServiceContext,
  kind: ServiceKind<Plan>,
  makePlan: PlanMaker<Plan>,
): Promise<string | null> {
  return exclusively(context, 'the planning', async (locked) => {
    const plan = await makePlan(locked.table);
    if (!plan) return null;
    const { time, path, bytes } = await datePlan(context, kind, locked, plan);
    await locked.verify();
    if (!(await locked.storage.create(path, bytes))) throw writtenByAnother(context, path);
    return time;
  });
}

/** Chooses a new plan's instant time under the lock, and returns its requested file. It writes nothing. */
export async function datePlan<Plan>(
  context: ServiceContext,
  kind: ServiceKind<Plan>,
  locked: LockedTimeline,
  plan: Plan,
): Promise<{ time: string; path: string; bytes: Buffer }> {
  // Writers of table version 6 start without the lock, so one can have started while we planned.
  const latest = await reloadTable(locked.table);
  kind.checkPlannable?.(latest);
  const { layout, newestTime } = latest.timeline;
  const metadata = locked.indexes?.metadata.timeline;
  const time = kind.precedesWrites
    ? await timeBeforeWrites(latest, locked.newInstantTime(newestTime), { ...context, metadata })
    : locked.newServiceInstantTime(newestTime);
  context.signal?.throwIfAborted();
  return {
    time,
    path: layout.pendingPath(time, kind.actionIn(layout), 'requested'),
    bytes: kind.encodePlan(plan, latest),
  };
}

export function writtenByAnother({ storage }: ServiceContext, path: string): Error {
  return new LaketenderError(`${storage.describe(path)} was written by someone who does not hold the lock.`);
}

export function withdrawPlan(context: ServiceContext, kind: ServiceKind, time: string): Promise<boolean> {
  const isUnseen = (table: HudiTable): boolean => kind.canWithdraw?.(table, time) ?? true;

  // A cancelled service still cleans up after itself.
  return exclusively({ ...context, signal: undefined }, 'the planning', async ({ table, storage }) => {
    const instant = instantOf(table, kind, time);
    if (instant?.state !== 'requested' || !isUnseen(table)) return false;
    if ((await storage.listNames(markerFolderOf(time))).length > 0) return false;
    const path = table.timeline.pathOf(instant);
    const plan = await storage.read(path);
    await storage.delete(path);
    if (isUnseen(await reloadTable(table))) return true;
    await storage.write(path, plan);
    return false;
  });
}
