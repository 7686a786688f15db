import type { Storage } from '@laketender/storage/storage';
import { fileGroupKey } from '../file-group/file-slice.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { readReplaceRequest, type ClusteringPlan } from './replace-request.ts';

// A consistent-hashing bucket index is resized by a clustering. While that is pending, writers put each
// change both into the old bucket and into the log of the new one, whose base file the clustering has yet to
// write.

/** Whether the table has a consistent-hashing bucket index. */
export async function hasConsistentHashing(storage: Storage): Promise<boolean> {
  return (await storage.listNames('.hoodie/.bucket_index/consistent_hashing_metadata')).length > 0;
}

export function isBucketResize({ groups }: ClusteringPlan): boolean {
  return groups.some(({ newBuckets }) => newBuckets !== undefined);
}

/** The keys of the file groups that pending resizes are going to fill. No reader may see them yet. */
export async function pendingBuckets(table: HudiTable): Promise<Set<string>> {
  const keys = new Set<string>();
  const pending = table.timeline.pendingWrites.filter(({ action }) =>
    ['replacecommit', 'clustering'].includes(action),
  );
  if (pending.length === 0 || !(await hasConsistentHashing(table.storage))) return keys;
  for (const instant of pending) {
    for (const { slices, newBuckets = [] } of (await readReplaceRequest(table, instant))?.clustering
      ?.groups ?? []) {
      for (const fileId of newBuckets.filter((id) => slices.every((slice) => slice.fileId !== id)))
        keys.add(fileGroupKey(slices[0]?.partition ?? '', fileId));
    }
  }
  return keys;
}
