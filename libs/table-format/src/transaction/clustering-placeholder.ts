import { parsing } from '@laketender/common/errors';
import {
  encodeClusteringRequest,
  readReplaceRequest,
  type ClusteringPlan,
} from '../instants/replace-request.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { LockedTable } from './locked-table.ts';

// A placeholder is a clustering plan without file groups. It keeps the files of a rewrite from counting as
// committed, however far archival gets, and gives Hudi no reason to reject a write. Unlike any other pending
// commit, a pending clustering also does not make incremental or time travel queries fail in Hudi 0.15.

const PARTITIONS_KEY = 'laketender.partitions';

/** Makes the placeholder for a plan. `partitions` are the partitions in which the rewrite may put files. */
export function placeholderFor(plan: ClusteringPlan, partitions: string[]): ClusteringPlan {
  const extraMetadata = { ...plan.extraMetadata, [PARTITIONS_KEY]: JSON.stringify(partitions) };
  return { ...plan, groups: [], sortBy: [], extraMetadata };
}

export function isPlaceholder({ extraMetadata }: ClusteringPlan): boolean {
  return PARTITIONS_KEY in extraMetadata;
}

/**
 * Returns the partitions that a run of a plan or a placeholder can write to. `file` names the plan in error
 * messages.
 */
export function partitionsOfPlan(plan: ClusteringPlan, file: string): string[] {
  const listed = plan.extraMetadata[PARTITIONS_KEY];
  if (listed === undefined) return plan.groups.flatMap(({ slices }) => slices.map((each) => each.partition));
  return parsing(file, 'its partitions', () => (JSON.parse(listed) as unknown[]).map(String));
}

/** The times of the placeholders that are pending. */
export async function pendingPlaceholders(table: HudiTable): Promise<string[]> {
  const times: string[] = [];
  for (const instant of table.timeline.pendingWrites) {
    const plan = (await readReplaceRequest(table, instant))?.clustering;
    if (plan && isPlaceholder(plan)) times.push(instant.time);
  }
  return times;
}

/**
 * Replaces a placeholder with the real plan, to record what the clustering read. The instant must be
 * complete, so that a crash cannot leave a pending plan that claims file groups.
 */
export async function replacePlaceholder(
  { table, storage }: LockedTable,
  time: string,
  plan: ClusteringPlan,
): Promise<void> {
  const instant = table.timeline.writeAt(time);
  if (instant)
    await storage.write(table.timeline.pathOf(instant, 'requested'), encodeClusteringRequest(plan, table));
}
