import { readContainer } from '../avro/container.ts';
import { parsing } from '../errors.ts';
import { fileGroupKey } from '../file-group/file-slice.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from './instant.ts';

interface RequestedReplace {
  clusteringPlan: {
    inputGroups: { slices: { partitionPath: string | null; fileId: string | null }[] | null }[] | null;
  } | null;
}

/** The file groups that a pending table service has claimed, or null if the instant is a writer's own write. */
export async function groupsClaimedBy(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<string[] | null> {
  if (instant.action === 'compaction' || instant.action === 'logcompaction') {
    const { operations } = await timeline.compactionPlan(instant);
    return operations.map(({ partition, fileId }) => fileGroupKey(partition, fileId));
  }
  if (!['clustering', 'replacecommit'].includes(instant.action) || !instant.files.requested) return null;
  const path = timeline.pathOf(instant, 'requested');
  const bytes = await storage.read(path);
  // An insert overwrite is a `replacecommit` too, with an empty request or one without a plan.
  if (bytes.length === 0) return null;
  const { clusteringPlan } = readContainer(bytes, storage.describe(path)) as RequestedReplace;
  if (!clusteringPlan) return null;
  return parsing(storage.describe(path), 'its clustering plan', () =>
    (clusteringPlan.inputGroups ?? [])
      .flatMap((group) => group.slices ?? [])
      .map((slice) => fileGroupKey(slice.partitionPath ?? '', slice.fileId ?? '')),
  );
}
