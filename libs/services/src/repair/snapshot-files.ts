import { mapConcurrent } from '@laketender/common/concurrency';
import { DamagedFileError, NotATableError, RefusedError } from '@laketender/common/errors';
import { SLICE_CONCURRENCY } from '@laketender/engine/merge/prepare-slice';
import { joinPath } from '@laketender/storage/storage';
import { replacedFileGroups } from '@laketender/table-format/file-group/build-file-groups';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import {
  fileGroupKey,
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { listPartitions, type PartitionListing } from '@laketender/table-format/file-group/partitions';
import { fileGroupsIn } from '@laketender/table-format/file-system-view/file-groups';
import {
  affectedByCommit,
  type AffectedFileGroups,
} from '@laketender/table-format/instants/affected-file-groups';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { DiagnosticContext } from '../doctor/diagnostic-context.ts';

/**
 * The files and log blocks from which a reader takes each file group's rows. The same files and blocks give
 * the same rows.
 */
export interface SnapshotFiles {
  table: HudiTable;
  /** Keyed by `fileGroupKey`. A group without committed rows is left out. */
  groups: Map<string, GroupFiles>;
}

interface GroupFiles {
  slice: FileSlice;
  fingerprint: string;
  /** The instant times of the slice's base file and log blocks. */
  instants: string[];
}

/**
 * Returns the snapshot as readers see it, or would see it without the files in `without`. Returns null if
 * they cannot read the table.
 */
export function snapshotFilesOf(
  context: DiagnosticContext,
  without: ReadonlySet<string> = new Set(),
): Promise<SnapshotFiles | null> {
  return unlessUnreadable(async () => {
    const table = await context.table();
    const listings = (await listingsOf(context)).map(({ partition, files }) => ({
      partition,
      files: files.filter(({ name }) => !without.has(joinPath(partition, name))),
    }));
    const replaced = await replacedFileGroups(table.timeline);
    return filesOf(table, await fileGroupsIn(table, listings, replaced));
  });
}

/** Returns the snapshot according to the commits and the archive, whatever the metadata table lists. */
export function committedFilesOf(context: DiagnosticContext): Promise<SnapshotFiles | null> {
  return unlessUnreadable(async () => {
    const { table, groups } = await context.inventory();
    return filesOf(
      table,
      groups.filter(({ replacedBy }) => !replacedBy),
    );
  });
}

/** The keys of the file groups in which two snapshots differ. */
export function differingGroups(a: SnapshotFiles, b: SnapshotFiles): string[] {
  const keys = new Set([...a.groups.keys(), ...b.groups.keys()]);
  return [...keys].filter((key) => a.groups.get(key)?.fingerprint !== b.groups.get(key)?.fingerprint).sort();
}

/**
 * Like `differingGroups`, but leaves out the groups that a commit has changed since `expected`. Writers are
 * responsible for their own commits, and Laketender's rewrites are verified.
 */
export async function unexplainedGroups(expected: SnapshotFiles, found: SnapshotFiles): Promise<string[]> {
  const differing = differingGroups(expected, found);
  if (differing.length === 0) return [];
  const isNew = (time: string): boolean => !expected.table.timeline.isCommitted(time);
  const { timeline } = await reloadTable(found.table);
  const reaches: AffectedFileGroups[] = [];
  for (const write of timeline.completedWrites.filter(({ time }) => isNew(time)))
    reaches.push(affectedByCommit(await timeline.commitMetadata(write)));
  // A busy writer can have archived a write of its own already.
  const mayHaveArchivedNewWrites = timeline.isArchived(
    expected.table.timeline.completedWrites.at(-1)?.time ?? '~',
  );
  return differing.filter((key) => {
    const { slice, instants } = (found.groups.get(key) ?? expected.groups.get(key))!;
    if (mayHaveArchivedNewWrites && instants.some(isNew)) return false;
    return !reaches.some((affected) => affected.touchesGroup(slice.partition, slice.fileId));
  });
}

/**
 * Returns null if the table or a file cannot be read in its present state. Storage failures are still thrown.
 */
export async function unlessUnreadable<T>(read: () => Promise<T>): Promise<T | null> {
  try {
    return await read();
  } catch (error) {
    const kinds = [DamagedFileError, RefusedError, NotATableError];
    if (kinds.some((kind) => error instanceof kind)) return null;
    throw error;
  }
}

function listingsOf({ storage, input: { partitions } }: DiagnosticContext): Promise<PartitionListing[]> {
  if (!partitions) return listPartitions(storage);
  return Promise.all(
    partitions.map(async (partition) => ({ partition, files: await storage.list(partition) })),
  );
}

async function filesOf(table: HudiTable, fileGroups: FileGroup[]): Promise<SnapshotFiles> {
  const { storage, timeline } = table;
  const groups = new Map<string, GroupFiles>();
  const slices = fileGroups.flatMap((group) => latestSliceOf(group) ?? []);
  await mapConcurrent(SLICE_CONCURRENCY, slices, async (slice) => {
    const { partition, fileId, baseFile } = slice;
    const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
    const instants = [...(baseFile ? [baseFile] : []), ...blocks].map(({ instant }) => instant);
    const fingerprint = JSON.stringify([baseFile, blocks.map(({ path, offset }) => [path, offset])]);
    if (instants.length > 0) groups.set(fileGroupKey(partition, fileId), { slice, fingerprint, instants });
  });
  return { table, groups };
}
