import * as format from '@laketender/table-format';
import type { FileGroup, HudiTable, ServiceKind } from '@laketender/table-format';
import type { Execution } from './execution.ts';

/** The key in a plan's extra metadata by which we know it for ours. */
export const PLANNER_KEY = 'laketender.planner';

export function plannerOf(extraMetadata: Record<string, string>): 'laketender' | 'writer' {
  return PLANNER_KEY in extraMetadata ? 'laketender' : 'writer';
}

/** Listing a large table takes long, so it is done under the lock only if the timeline has moved. */
export async function scheduleFromListing<Plan>(
  { table, session }: Execution,
  kind: ServiceKind<Plan>,
  makePlan: (fresh: HudiTable, groups: FileGroup[]) => Promise<Plan | null>,
): Promise<string | null> {
  const before = await format.reloadTable(table);
  const listed = await format.listFileGroups(before);
  return session.schedule(kind, async (fresh) => {
    const isUnchanged = JSON.stringify(fresh.timeline.instants) === JSON.stringify(before.timeline.instants);
    return makePlan(fresh, isUnchanged ? listed : await format.listFileGroups(fresh));
  });
}
