import { errorCodeOf } from '@laketender/common/errors';
import { fileGroupKey } from '../file-group/file-slice.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { decodeCommitMetadata, isServiceCommit, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';
import { groupsClaimedBy } from './pending-services.ts';

/** The file groups and partitions that a write or a service has changed, or is going to change. */
export interface AffectedFileGroups {
  /** True for a table service, which moves rows and changes none. */
  isService: boolean;
  touchesGroup(partition: string, fileId: string): boolean;
  touchesPartition(partition: string): boolean;
}

/**
 * Returns the file groups that an instant affects, or null for a pending write that has not named them yet.
 */
export async function affectedBy(table: HudiTable, instant: Instant): Promise<AffectedFileGroups | null> {
  if (instant.state === 'completed') return affectedByCommit(await table.timeline.commitMetadata(instant));
  const claimed = await groupsClaimedBy(table, instant);
  if (claimed) return affected(true, claimed);
  const profile = await workloadProfileOf(table, instant);
  if (!profile) return null;
  const written = affectedByCommit(profile);
  if (instant.action !== 'replacecommit') return written;
  // An overwrite replaces whole partitions, and its workload profile names only those that get rows.
  const isReplaced = (partition: string): boolean =>
    profile.operationType !== 'INSERT_OVERWRITE' || written.touchesPartition(partition);
  return { isService: false, touchesGroup: isReplaced, touchesPartition: isReplaced };
}

/**
 * Reads a write's workload profile, or returns null if it has none yet. Once a Spark writer has looked its
 * keys up, it puts the file groups that it found into its inflight file.
 */
export async function workloadProfileOf(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<CommitMetadata | null> {
  if (instant.state !== 'inflight') return null;
  const path = timeline.pathOf(instant);
  try {
    const profile = decodeCommitMetadata(await storage.read(path), storage.describe(path));
    return Object.keys(profile.partitionToWriteStats).length > 0 ? profile : null;
  } catch (error) {
    if (errorCodeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

export function affectedByCommit(commit: CommitMetadata): AffectedFileGroups {
  const { partitionToWriteStats, partitionToReplaceFileIds = {} } = commit;
  return affected(isServiceCommit(commit), [
    ...Object.entries(partitionToWriteStats).flatMap(([partition, stats]) =>
      stats.map(({ fileId }) => fileGroupKey(partition, fileId ?? '')),
    ),
    ...Object.entries(partitionToReplaceFileIds).flatMap(([partition, fileIds]) =>
      fileIds.map((fileId) => fileGroupKey(partition, fileId)),
    ),
  ]);
}

function affected(isService: boolean, keys: string[]): AffectedFileGroups {
  const groups = new Set(keys);
  const partitions = new Set(keys.map((key) => key.slice(0, key.lastIndexOf('/'))));
  return {
    isService,
    touchesGroup: (partition, fileId) => groups.has(fileGroupKey(partition, fileId)),
    touchesPartition: (partition) => partitions.has(partition),
  };
}
