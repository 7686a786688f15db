import type { CommittedFileCheck } from '../file-group/committed-file-check.ts';
import { parseBaseFileName, parseLogFileName } from '../file-group/file-name.ts';
import { fileGroupKey, type FileGroup, type FileSlice } from '../file-group/file-slice.ts';
import { listPartitions, type PartitionListing } from '../file-group/partitions.ts';
import { readSavepoints, type Savepoint } from '../instants/savepoint-metadata.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { isCompaction, type Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { fileGroupsIn } from './file-groups.ts';

/** Everything needed to decide which files of a table can be deleted. */
export interface Inventory {
  table: HudiTable;
  listings: PartitionListing[];
  groups: StoredGroup[];
  savepoints: Savepoint[];
}

export interface StoredFile {
  name: string;
  instant: string;
  size: number;
}

/** A file group with all of its files on storage. */
export interface StoredGroup extends FileGroup {
  replacedBy: Instant | null;
  /** The base instant of the oldest slice that a pending compaction or log compaction reads. */
  compactingFrom: string | null;
  /** Files that belong to no slice and no pending write: change data files, and leftovers of failed tasks. */
  otherFiles: StoredFile[];
}

/** Takes the inventory of the `chosen` partitions, or by default of all. Works on a metadata table too. */
export async function takeInventory(
  table: HudiTable,
  chosen?: PartitionListing[],
  isCommittedFile?: CommittedFileCheck,
): Promise<Inventory> {
  const { storage, timeline } = table;
  const listings = chosen ?? (await listPartitions(storage));
  const replaced = await replacements(timeline);
  const compacting = await compactionInputs(timeline);
  const groups = new Map<string, StoredGroup>();
  const add = (group: FileGroup): StoredGroup => {
    const key = fileGroupKey(group.partition, group.fileId);
    const replacedBy = replaced.get(key) ?? null;
    const compactingFrom = oldestInput(group, compacting.get(key));
    const stored = { ...group, replacedBy, compactingFrom, otherFiles: [] };
    groups.set(key, stored);
    return stored;
  };
  const sliced = new Map(listings.map(({ partition }) => [partition, new Set<string>()]));
  for (const group of await fileGroupsIn(table, listings, new Set(), isCommittedFile)) {
    const names = sliced.get(group.partition)!;
    for (const slice of add(group).slices) for (const { name } of filesOfSlice(slice)) names.add(name);
  }

  // A file that is newer than the timeline belongs to a write that began while we listed.
  const { newestTime = '' } = timeline;
  const isSettled = (time: string): boolean =>
    time <= newestTime && (timeline.writeAt(time)?.state ?? 'completed') === 'completed';
  for (const { partition, files } of listings) {
    const names = sliced.get(partition)!;
    for (const { name, size } of files) {
      if (names.has(name)) continue;
      const file = parseBaseFileName(name) ?? parseLogFileName(name);
      if (!file || !isSettled(file.instant)) continue;
      const { fileId, instant } = file;
      const group =
        groups.get(fileGroupKey(partition, fileId)) ??
        add({ partition, fileId, slices: [], pendingCompaction: null });
      group.otherFiles.push({ name, instant, size });
    }
  }
  return { table, listings, groups: [...groups.values()], savepoints: await readSavepoints(table) };
}

export function filesOfSlice({ baseFile, logFiles }: FileSlice): StoredFile[] {
  return baseFile ? [baseFile, ...logFiles] : logFiles;
}

/** The `replacecommit` of each replaced file group, by the group's key. */
export async function replacements(timeline: Timeline): Promise<Map<string, Instant>> {
  const replaced = new Map<string, Instant>();
  for (const instant of timeline.completedWrites.filter(({ action }) => action === 'replacecommit')) {
    const { partitionToReplaceFileIds = {} } = await timeline.commitMetadata(instant);
    for (const [partition, fileIds] of Object.entries(partitionToReplaceFileIds)) {
      for (const fileId of fileIds) replaced.set(fileGroupKey(partition, fileId), instant);
    }
  }
  return replaced;
}

async function compactionInputs(timeline: Timeline): Promise<Map<string, string>> {
  const inputs = new Map<string, string>();
  for (const instant of timeline.pendingWrites.filter(isCompaction).toReversed()) {
    for (const { partition, fileId, baseInstant } of (await timeline.compactionPlan(instant)).operations) {
      inputs.set(fileGroupKey(partition, fileId), baseInstant);
    }
  }
  return inputs;
}

/** A slice without a base file can start earlier than its plan says. */
function oldestInput({ slices }: FileGroup, planned: string | undefined): string | null {
  if (planned === undefined) return null;
  return slices.findLast(({ baseInstant }) => baseInstant <= planned)?.baseInstant ?? planned;
}
