import { DamagedFileError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { replacedFileGroups } from '../file-group/build-file-groups.ts';
import { committedFileCheckFrom, type ListedFiles } from '../file-group/committed-file-check.ts';
import { parseBaseFileName, parseLogFileName } from '../file-group/file-name.ts';
import { fileGroupKey, latestSliceOf, type FileSlice } from '../file-group/file-slice.ts';
import { listPartitions } from '../file-group/partitions.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { fileGroupsIn } from './file-groups.ts';
import { listedFilesOf } from './listed-files.ts';

/**
 * Returns the latest slices, for a read. Throws if a current file of an archived commit is lost, which only
 * the metadata table can still reveal. `CommittedFiles` does the same check for the active commits.
 */
export async function checkedLatestSlices(table: HudiTable): Promise<FileSlice[]> {
  const { storage, timeline } = table;
  const replaced = await replacedFileGroups(timeline);
  const listings = await listPartitions(storage);
  // The metadata table is read only if storage has a file of an archived commit.
  let listed: ListedFiles | null = null;
  const isCommittedFile = committedFileCheckFrom(
    table,
    new Map(),
    async () => (listed = await listedFilesOf(table)),
  );
  const slices = (await fileGroupsIn(table, listings, replaced, isCommittedFile)).flatMap(
    (group) => latestSliceOf(group) ?? [],
  );
  const stored = new Map(
    listings.map(({ partition, files }) => [partition, new Set(files.map(({ name }) => name))]),
  );
  const bases = new Map(
    slices.map((slice) => [fileGroupKey(slice.partition, slice.fileId), slice.baseFile?.instant]),
  );
  for (const [partition, sizes] of listed ?? new Map<string, Map<string, number>>()) {
    for (const [name, size] of sizes) {
      if (size === 0 || stored.get(partition)?.has(name)) continue;
      const log = parseLogFileName(name);
      const file = log ?? parseBaseFileName(name);
      if (!file || log?.isCdc || !timeline.isArchived(file.instant)) continue;
      const key = fileGroupKey(partition, file.fileId);
      if (replaced.has(key) || file.instant < (bases.get(key) ?? '')) continue;
      throw new DamagedFileError(
        storage.describe(joinPath(partition, name)),
        'the metadata table lists it, but it is missing',
      );
    }
  }
  return slices;
}
