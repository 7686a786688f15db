import { LaketenderError } from '@laketender/common/errors';
import { groupBy } from '@laketender/common/group-by';
import { joinPath } from '@laketender/storage/storage';
import { openArchive } from '@laketender/table-format/archive/open-archive';
import {
  pathsNamedIn,
  type CommittedFileCheck,
} from '@laketender/table-format/file-group/committed-file-check';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { listPartitions, type PartitionListing } from '@laketender/table-format/file-group/partitions';
import { takeInventory, type Inventory } from '@laketender/table-format/file-system-view/inventory';
import { committedFileCheckOf } from '@laketender/table-format/file-system-view/listed-files';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite } from '@laketender/table-format/timeline/instant';

/** Every data file on storage, each classified by the write that it belongs to. */
export interface DataFileListing {
  listings: PartitionListing[];
  files: DataFile[];
}

export interface DataFile {
  kind: 'base' | 'log' | 'cdc';
  partition: string;
  name: string;
  path: string;
  fileId: string;
  instant: string;
  size: number;
  modifiedMs: number;
  /**
   * A `stray` file bears a committed instant, but that commit does not name it. An `orphan` bears an instant
   * that never committed. An `unknown` file is older than the active timeline, and neither the metadata table
   * nor the archive can tell whether it was committed.
   */
  owner: 'commit' | 'pending' | 'stray' | 'orphan' | 'unknown';
}

export async function listDataFiles(
  table: HudiTable,
  partitions: string[] | undefined,
): Promise<DataFileListing> {
  const { storage } = table;
  const listings = partitions
    ? await Promise.all(
        partitions.map(async (partition) => ({ partition, files: await storage.list(partition) })),
      )
    : await listPartitions(storage);
  const isCommittedFile = committedFileCheckOf(table);
  const files: DataFile[] = [];
  for (const { partition, files: entries } of listings) {
    for (const { name, size, modifiedMs } of entries) {
      const log = parseLogFileName(name);
      const { fileId, instant } = log ?? parseBaseFileName(name) ?? {};
      if (fileId === undefined || instant === undefined) continue;
      const kind = log ? (log.isCdc ? 'cdc' : 'log') : 'base';
      const file = {
        kind,
        partition,
        name,
        path: joinPath(partition, name),
        fileId,
        instant,
        size,
        modifiedMs,
      } as const;
      files.push({ ...file, owner: await ownerOf(table, file, isCommittedFile) });
    }
  }
  await askArchive(table, files);
  return { listings, files };
}

/**
 * Builds the inventory from a listing of data files. Of two committed base files with the same group and instant it keeps
 * the larger, so that the other rules can still run.
 */
export function inventoryOf(table: HudiTable, { listings, files }: DataFileListing): Promise<Inventory> {
  const leftOut = new Set(twinsAmong(files).flatMap((twins) => twins.slice(1).map(({ path }) => path)));
  const strays = new Set(
    files.filter(({ owner }) => owner === 'stray' || owner === 'orphan').map(({ path }) => path),
  );
  const kept = listings.map(({ partition, files: entries }) => ({
    partition,
    files: entries.filter(({ name }) => !leftOut.has(joinPath(partition, name))),
  }));
  return takeInventory(table, kept, (partition, { name }) =>
    Promise.resolve(!strays.has(joinPath(partition, name))),
  );
}

/** The sets of committed base files that share a file id and an instant, each with its largest first. */
export function twinsAmong(files: DataFile[]): DataFile[][] {
  const bases = files.filter(({ kind, owner }) => kind === 'base' && owner === 'commit');
  return [...groupBy(bases, ({ partition, fileId, instant }) => `${partition}/${fileId}/${instant}`).values()]
    .filter((twins) => twins.length > 1)
    .map((twins) => twins.sort((a, b) => b.size - a.size));
}

async function ownerOf(
  { timeline, config }: HudiTable,
  file: Omit<DataFile, 'owner'>,
  isCommittedFile: CommittedFileCheck,
): Promise<DataFile['owner']> {
  const { kind, partition, instant } = file;
  const write = timeline.writeAt(instant);
  if (write && write.state !== 'completed') return 'pending';
  // Before table version 8 a log bears its slice's instant, and only its blocks say who wrote it.
  const bearsItsWrite = kind === 'base' || config.initialFeatures.logs.namedAfterWrite;
  if (!bearsItsWrite || kind === 'cdc') return 'commit';
  if (!timeline.isCommitted(instant)) return 'orphan';
  // An unreadable commit or metadata table is reported as its own finding, and proves nothing about this
  // file.
  try {
    return (await isCommittedFile(partition, file)) === false ? 'stray' : 'commit';
  } catch (error) {
    if (!(error instanceof LaketenderError)) throw error;
    return timeline.isArchived(instant) ? 'unknown' : 'commit';
  }
}

/**
 * Checks doubtful files of archived commits against the archive. The metadata table normally confirms such
 * files, but it may itself be wrong. So the archive decides about a file that the metadata table does not
 * list, and between base files with the same group and instant. An instant that the archive lacks never
 * committed, unless the archive also lacks instants whose files are listed.
 */
async function askArchive(table: HudiTable, files: DataFile[]): Promise<void> {
  const archived = files.filter(({ instant }) => table.timeline.isArchived(instant));
  const unlisted = archived.filter(({ owner }) => owner === 'stray' || owner === 'unknown');
  const inDoubt = groupBy([...unlisted, ...twinsAmong(archived).flat()], ({ instant }) => instant);
  if (inDoubt.size === 0) return;
  const listed = archived.filter(({ kind, owner }) => kind === 'base' && owner === 'commit');
  const unseen = new Set([...inDoubt.keys(), ...listed.map(({ instant }) => instant)]);
  const isWanted = (first: string, last: string): boolean =>
    [...unseen].some((time) => time >= first && time <= last);
  for await (const { time, action, commit } of openArchive(table).scan({ isWanted, withCommits: true })) {
    if (!isWrite({ action })) continue;
    unseen.delete(time);
    const named = commit && inDoubt.has(time) ? pathsNamedIn(commit) : undefined;
    for (const file of inDoubt.get(time) ?? [])
      file.owner = named?.has(file.path) === false ? 'stray' : 'commit';
  }
  const isArchiveWhole = listed.every(({ instant }) => !unseen.has(instant));
  for (const file of unlisted.filter(({ instant }) => unseen.has(instant)))
    file.owner = isArchiveWhole && file.owner === 'stray' ? 'orphan' : 'unknown';
}
