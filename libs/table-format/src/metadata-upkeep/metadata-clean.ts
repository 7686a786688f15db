import { lastCompactionOf } from '../archive/limits.ts';
import { encodeCleanMetadata, metadataOfClean } from '../cleaning/clean-metadata.ts';
import { CLEAN, type CleanPlan } from '../cleaning/clean-plan.ts';
import { takeInventory } from '../cleaning/inventory.ts';
import { obsoleteSlices, type ObsoleteSlice } from '../cleaning/obsolete-slices.ts';
import { LaketenderError, RefusedError } from '../errors.ts';
import type { MetadataTable } from '../metadata-table/metadata-table.ts';
import { savepointInstantsOf } from '../savepoint/savepoint-metadata.ts';
import { joinPath } from '../storage/storage.ts';
import type { Hold } from '../transaction/hold.ts';
import { performOwnInstant } from './own-instant.ts';

const POLICY = 'KEEP_LATEST_FILE_VERSIONS';

/**
 * Returns the metadata table's slices that can be deleted. The slices that the last compaction replaced stay,
 * for readers that still use them, and so do those that a restore needs.
 */
export async function obsoleteMetadataSlices(metadata: MetadataTable): Promise<ObsoleteSlice[]> {
  const compaction = lastCompactionOf(metadata.timeline)?.time ?? '';
  const savepoint = savepointInstantsOf(metadata.data)[0]?.time ?? compaction;
  return (await supersededSlices(metadata)).filter(
    ({ supersededAt }) => supersededAt < compaction && supersededAt < savepoint,
  );
}

export function metadataCleanPlanOf(
  { timeline }: MetadataTable,
  slices: ObsoleteSlice[],
  extraMetadata: Record<string, string>,
): CleanPlan {
  const files = new Map<string, string[]>();
  for (const slice of slices)
    files.set(slice.partition, [
      ...(files.get(slice.partition) ?? []),
      ...slice.files.map(({ name }) => name),
    ]);
  const lastCompletedWrite = timeline.completedWrites.at(-1)?.time ?? '';
  return {
    policy: POLICY,
    earliestToRetain: null,
    lastCompletedWrite,
    files,
    droppedPartitions: [],
    extraMetadata,
  };
}

/** The sizes of a plan's files that are still there. Refuses a plan that names a file which is in use. */
export async function sizesToClean(
  metadata: MetadataTable,
  time: string | null,
  plan: CleanPlan,
): Promise<number[]> {
  const { storage } = metadata;
  const superseded = new Set(
    (await supersededSlices(metadata)).flatMap(({ partition, files }) =>
      files.map(({ name }) => joinPath(partition, name)),
    ),
  );
  const sizes: number[] = [];
  for (const path of pathsOf(plan)) {
    const entry = await storage.stat(path);
    if (entry && !superseded.has(path))
      throw new RefusedError(`${storage.location}: the clean ${time} would delete ${path}, which is in use.`);
    if (entry) sizes.push(entry.size);
  }
  return sizes;
}

export function cleanMetadataFiles(
  hold: Hold,
  metadata: MetadataTable,
  time: string,
  plan: CleanPlan,
): Promise<void> {
  return performOwnInstant(hold, metadata, { kind: CLEAN, time, plan }, async (storage) => {
    const startedAt = performance.now();
    for (const path of pathsOf(plan)) {
      await storage.delete(path);
      if (await storage.stat(path))
        throw new LaketenderError(`${storage.describe(path)} outlasted its deletion.`);
    }
    return encodeCleanMetadata(metadataOfClean(time, plan, performance.now() - startedAt));
  });
}

async function supersededSlices(metadata: MetadataTable): Promise<ObsoleteSlice[]> {
  return obsoleteSlices(await takeInventory(metadata), { policy: POLICY, versions: 1 });
}

function pathsOf({ files }: CleanPlan): string[] {
  return [...files].flatMap(([partition, names]) => names.map((name) => joinPath(partition, name)));
}
