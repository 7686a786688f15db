import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import type { HudiTable } from '../table/hudi-table.ts';
import { compareText } from '../timeline/instant.ts';
import { archivedCompletionTimes } from '../timeline/lsm-history.ts';
import type { Timeline } from '../timeline/timeline.ts';
import type { CommittedFileCheck } from './committed-file-check.ts';
import {
  compareLogFiles,
  parseBaseFileName,
  parseLogFileName,
  SERVICE_LOG_VERSION,
  type LogFileName,
} from './file-name.ts';
import { fileGroupKey, type BaseFile, type FileGroup, type FileSlice, type LogFile } from './file-slice.ts';
import type { PartitionListing } from './partitions.ts';

interface GroupFiles {
  partition: string;
  fileId: string;
  baseFiles: BaseFile[];
  logFiles: LogFile[];
}

/**
 * Sorts the committed files of these listings into file groups and slices. It skips the groups whose keys are
 * in `leftOut`, and the files that `isCommittedFile` finds to be strays.
 */
export async function buildFileGroups(
  table: HudiTable,
  listings: PartitionListing[],
  leftOut: ReadonlySet<string>,
  isCommittedFile: CommittedFileCheck,
): Promise<FileGroup[]> {
  const { timeline } = table;
  const pending = await pendingCompactionsByGroup(timeline);
  const live: GroupFiles[] = [];
  for (const files of listings.flatMap((listing) => committedFilesByGroup(listing, timeline))) {
    const key = fileGroupKey(files.partition, files.fileId);
    if (leftOut.has(key)) continue;
    const kept = await withoutStrays(table, files, isCommittedFile);
    if (kept.baseFiles.length + kept.logFiles.length > 0) live.push(kept);
  }
  const slicingTimeOf = await slicingTimes(table, live);
  return live.map((files) => {
    assertOneCurrentBaseFile(table, files);
    const pendingCompaction = pending.get(fileGroupKey(files.partition, files.fileId)) ?? null;
    const slices = sliceFiles(files, pendingCompaction, slicingTimeOf);
    return { partition: files.partition, fileId: files.fileId, slices, pendingCompaction };
  });
}

export async function replacedFileGroups(timeline: Timeline): Promise<Set<string>> {
  const replaced = new Set<string>();
  for (const instant of timeline.completedWrites.filter(({ action }) => action === 'replacecommit')) {
    const { partitionToReplaceFileIds = {} } = await timeline.commitMetadata(instant);
    for (const [partition, fileIds] of Object.entries(partitionToReplaceFileIds)) {
      for (const fileId of fileIds) replaced.add(fileGroupKey(partition, fileId));
    }
  }
  return replaced;
}

async function pendingCompactionsByGroup(timeline: Timeline): Promise<Map<string, string>> {
  const pending = new Map<string, string>();
  for (const instant of timeline.pendingCompactions) {
    for (const { partition, fileId } of (await timeline.compactionPlan(instant)).operations) {
      pending.set(fileGroupKey(partition, fileId), instant.time);
    }
  }
  return pending;
}

function committedFilesByGroup({ partition, files }: PartitionListing, timeline: Timeline): GroupFiles[] {
  const groups = new Map<string, GroupFiles>();
  const groupOf = (fileId: string): GroupFiles => {
    const group = groups.get(fileId) ?? { partition, fileId, baseFiles: [], logFiles: [] };
    groups.set(fileId, group);
    return group;
  };
  // A log of table version 6 can be named after a compaction that is still pending, also after an upgrade.
  // That compaction's own log counts only once it has committed.
  const opensSlice = ({ instant, version }: LogFileName): boolean =>
    version !== SERVICE_LOG_VERSION && timeline.writeAt(instant)?.action === 'compaction';
  for (const { name, size } of files) {
    const base = parseBaseFileName(name);
    if (base && timeline.isCommitted(base.instant))
      groupOf(base.fileId).baseFiles.push(Object.assign(base, { size }));
    const log = parseLogFileName(name);
    if (log && !log.isCdc && (timeline.isCommitted(log.instant) || opensSlice(log))) {
      groupOf(log.fileId).logFiles.push(Object.assign(log, { size }));
    }
  }
  return [...groups.values()].sort((a, b) => compareText(a.fileId, b.fileId));
}

/** A log file belongs to the newest slice that is not after its slicing time. */
async function slicingTimes(table: HudiTable, groups: GroupFiles[]): Promise<(log: LogFile) => string> {
  const { storage, timeline, config } = table;
  const { historyFolder } = timeline.layout;
  if (!config.features.logs.slicedByCompletionTime || historyFolder === null) return (log) => log.instant;
  const archivedLogTimes = groups.flatMap(({ baseFiles, logFiles }) =>
    logFiles
      .map((log) => log.instant)
      .filter((time) => timeline.isArchived(time) && baseFiles.some((base) => base.instant > time)),
  );
  const archived = await archivedCompletionTimes(storage, historyFolder, new Set(archivedLogTimes));
  return ({ instant }) => timeline.writeAt(instant)?.completionTime ?? archived.get(instant) ?? instant;
}

/**
 * Drops stray files, which have a commit's instant in their name but are not listed by that commit. Hudi does not see them
 * when it lists files through the metadata table. Without a metadata table Hudi reads every file, so we only
 * check which of two base files with the same instant is the committed one.
 */
async function withoutStrays(
  { config }: HudiTable,
  files: GroupFiles,
  isCommittedFile: CommittedFileCheck,
): Promise<GroupFiles> {
  const isListed = config.metadataPartitions.includes('files');
  // An upgraded table can still have logs that are named after their slice, and not after their commit.
  const logsNameTheirCommit =
    config.initialFeatures.logs.namedAfterWrite && config.features.logs.namedAfterWrite;
  const kept: GroupFiles = { ...files, baseFiles: [], logFiles: [] };
  for (const file of files.baseFiles) {
    const needsCheck =
      isListed || files.baseFiles.some((other) => other !== file && other.instant === file.instant);
    const answer = !needsCheck || isCommittedFile(files.partition, file);
    if ((answer instanceof Promise ? await answer : answer) !== false) kept.baseFiles.push(file);
  }
  for (const file of files.logFiles) {
    const answer = !(isListed && logsNameTheirCommit) || isCommittedFile(files.partition, file);
    if ((answer instanceof Promise ? await answer : answer) !== false) kept.logFiles.push(file);
  }
  return kept;
}

function assertOneCurrentBaseFile(
  { storage, config, forHudi }: HudiTable,
  { partition, baseFiles }: GroupFiles,
): void {
  const pathOf = ({ name }: BaseFile): string => storage.describe(joinPath(partition, name));
  const foreign = baseFiles.find(({ format }) => format.toUpperCase() !== config.baseFileFormat);
  if (foreign && !forHudi) {
    throw new UnsupportedError(
      `${pathOf(foreign)}: the base file format ${foreign.format.toUpperCase()} is not supported.`,
    );
  }
  const [newest, next] = baseFiles.toSorted((a, b) => compareText(b.instant, a.instant));
  if (newest && next?.instant === newest.instant) {
    throw new RefusedError(
      `${pathOf(newest)} and ${next.name} are base files of one file group and instant, and neither a commit nor ` +
        'a metadata table says which counts. Remove the one that a failed task left.',
    );
  }
}

function sliceFiles(
  { partition, fileId, baseFiles, logFiles }: GroupFiles,
  pendingCompaction: string | null,
  slicingTimeOf: (log: LogFile) => string,
): FileSlice[] {
  const slices: FileSlice[] = [];
  const open = (baseInstant: string, baseFile: BaseFile | null): FileSlice => {
    const slice = { partition, fileId, baseInstant, baseFile, logFiles: [] };
    slices.push(slice);
    slices.sort((a, b) => compareText(a.baseInstant, b.baseInstant));
    return slice;
  };
  for (const file of baseFiles) open(file.instant, file);
  if (pendingCompaction !== null) open(pendingCompaction, null);
  for (const log of logFiles.toSorted(compareLogFiles)) {
    const time = slicingTimeOf(log);
    (slices.findLast((slice) => slice.baseInstant <= time) ?? open(log.instant, null)).logFiles.push(log);
  }
  return slices;
}
