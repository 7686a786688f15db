import { DamagedFileError, NotATableError, RefusedError } from '@laketender/common/errors';
import { buildFileGroups, replacedFileGroups } from '../file-group/build-file-groups.ts';
import { committedFileCheckFrom } from '../file-group/committed-file-check.ts';
import type { FileGroup } from '../file-group/file-slice.ts';
import { loadTable, type HudiTable } from '../table/hudi-table.ts';

export const METADATA_FOLDER = '.hoodie/metadata';

/** A merge-on-read table of its own, which indexes the data table. */
export interface MetadataTable extends HudiTable {
  data: HudiTable;
  /** File groups by partition that need no new listing, since the lock is held and nothing was written since. */
  knownGroups?: ReadonlyMap<string, FileGroup[]>;
}

/**
 * Opens a table's metadata table, or returns null if it has none. Only the data table's properties decide that, since the
 * folder alone can be a leftover.
 */
export async function openMetadataTable(data: HudiTable): Promise<MetadataTable | null> {
  if (data.config.metadataPartitions.length === 0) return null;
  const storage = data.storage.within(METADATA_FOLDER);
  try {
    return { ...(await loadTable(storage, data)), data };
  } catch (error) {
    if (!(error instanceof NotATableError)) throw error;
    throw new RefusedError(
      `${data.storage.location}: hoodie.table.metadata.partitions names a metadata table, but ` +
        `${storage.location} holds none. Hudi's next write rebuilds it.`,
      { cause: error },
    );
  }
}

/** A partition's file groups, in the order by which keys are assigned to them. */
export async function fileGroupsOf(metadata: MetadataTable, partition: string): Promise<FileGroup[]> {
  const known = metadata.knownGroups?.get(partition);
  if (known) return known;
  const listing = { partition, files: await metadata.storage.list(partition) };
  // No further table lists the files of a metadata table, so only its commits can reveal a stray file.
  const isCommittedFile = committedFileCheckFrom(metadata, new Map(), () => Promise.resolve(null));
  const groups = await buildFileGroups(
    metadata,
    [listing],
    await replacedFileGroups(metadata.timeline),
    isCommittedFile,
  );
  if (groups.length === 0) {
    throw new DamagedFileError(metadata.storage.describe(partition), 'it has no file group');
  }
  return groups;
}
