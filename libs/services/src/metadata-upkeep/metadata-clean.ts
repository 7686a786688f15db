import { LaketenderError, RefusedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { takeInventory } from '@laketender/table-format/file-system-view/inventory';
import { encodeCleanMetadata, metadataOfClean } from '@laketender/table-format/instants/clean-metadata';
import type { CleanPlan } from '@laketender/table-format/instants/clean-plan';
import { savepointInstantsOf } from '@laketender/table-format/instants/savepoint-metadata';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { lastCompactionOf } from '../archiver/limits.ts';
import { obsoleteSlices, type ObsoleteSlice } from '../cleaning/obsolete-slices.ts';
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
  hold: LockedTable,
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
