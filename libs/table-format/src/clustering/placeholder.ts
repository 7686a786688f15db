import { parsing } from '../errors.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Hold } from '../transaction/hold.ts';
import { encodeClusteringRequest, readReplaceRequest, type ClusteringPlan } from './replace-request.ts';

// A placeholder is a clustering plan without file groups. It keeps the files of a rewrite from counting as committed,
// however far archival gets, and gives Hudi no ground to reject a write. Unlike any other pending commit, a
// clustering also fails no incremental or time travel query of Hudi 0.15.

const PARTITIONS_KEY = 'laketender.partitions';

/** `partitions` are those in which the rewrite may put files. */
export function placeholderFor(plan: ClusteringPlan, partitions: string[]): ClusteringPlan {
  const extraMetadata = { ...plan.extraMetadata, [PARTITIONS_KEY]: JSON.stringify(partitions) };
  return { ...plan, groups: [], sortBy: [], extraMetadata };
}

export function isPlaceholder({ extraMetadata }: ClusteringPlan): boolean {
  return PARTITIONS_KEY in extraMetadata;
}

/** Where an attempt at a plan or a placeholder can write. `file` names the plan, for a message. */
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

/** Records what a clustering has read. The instant must be complete, so that no crash leaves a plan that claims groups. */
export async function replacePlaceholder(
  { table, storage }: Hold,
  time: string,
  plan: ClusteringPlan,
): Promise<void> {
  const instant = table.timeline.writeAt(time);
  if (instant)
    await storage.write(table.timeline.pathOf(instant, 'requested'), encodeClusteringRequest(plan, table));
}
