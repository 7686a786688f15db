import { buildFileGroups, replacedFileGroups } from '../file-group/build-file-groups.ts';
import type { CommittedFileCheck } from '../file-group/committed-file-check.ts';
import { latestSliceOf, type FileGroup, type FileSlice } from '../file-group/file-slice.ts';
import { listPartitions, type PartitionListing } from '../file-group/partitions.ts';
import { pendingBuckets } from '../instants/bucket-resize.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { committedFileCheckOf } from './listed-files.ts';

/** The slices that a snapshot of the table reads. */
export async function latestSlices(table: HudiTable): Promise<FileSlice[]> {
  return (await listFileGroups(table)).map(latestSliceOf).filter((slice) => slice !== null);
}

/** The live file groups, from a listing of storage: those that are committed and not replaced. */
export async function listFileGroups(table: HudiTable, partitions?: string[]): Promise<FileGroup[]> {
  const { storage, timeline } = table;
  const listings = partitions
    ? await Promise.all(
        partitions.map(async (partition) => ({ partition, files: await storage.list(partition) })),
      )
    : await listPartitions(storage);
  return fileGroupsIn(table, listings, await replacedFileGroups(timeline));
}

/**
 * Returns the committed file groups in these listings, replaced or not, except those whose keys are in
 * `leftOut`.
 */
export async function fileGroupsIn(
  table: HudiTable,
  listings: PartitionListing[],
  leftOut: ReadonlySet<string> = new Set(),
  isCommittedFile: CommittedFileCheck = committedFileCheckOf(table),
): Promise<FileGroup[]> {
  return buildFileGroups(
    table,
    listings,
    new Set([...leftOut, ...(await pendingBuckets(table))]),
    isCommittedFile,
  );
}
