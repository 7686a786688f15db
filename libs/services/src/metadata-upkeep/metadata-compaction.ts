import { DamagedFileError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { fileGroupsOf, type MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { recordSchemaOf } from '@laketender/table-format/metadata-table/record';
import { encodeCommitMetadata, type WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { CompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { checksumOfHFile, foldSlice } from './fold-slice.ts';
import { performOwnInstant } from './own-instant.ts';

export interface MetadataBaseFile {
  partition: string;
  name: string;
  size: number;
  records: number;
}

/**
 * Returns the slices that the `pending` compaction merges or, without one, all latest slices that have logs.
 */
export async function metadataSlicesToFold(metadata: MetadataTable, pending?: Instant): Promise<FileSlice[]> {
  const slices: FileSlice[] = [];
  for (const partition of metadata.data.config.metadataPartitions) {
    for (const group of await fileGroupsOf(metadata, partition)) {
      const slice = group.slices.findLast(({ baseInstant }) => !pending || baseInstant < pending.time);
      const isWanted = pending ? group.pendingCompaction === pending.time : slice?.logFiles.length;
      if (slice && isWanted) slices.push(slice);
    }
  }
  return slices;
}

/**
 * Explains why a new or pending compaction would lose records now, or returns null if it is safe. The text
 * completes a sentence that ends in "since".
 */
export async function metadataCompactionObstacle(
  metadata: MetadataTable,
  pending?: Instant,
): Promise<string | null> {
  const { timeline, data } = metadata;
  const lastDelta = timeline.completedWrites.findLast(({ action }) => action === 'deltacommit')?.time ?? '';
  const blocking = data.timeline.instants.find(({ time, state, action }) => {
    if (state === 'completed' || action === 'savepoint') return false;
    const own = timeline.writeAt(time);
    if (pending) return own?.state === 'completed' && (own.completionTime ?? time) < pending.time;
    // Without completion times, the compaction's time implies that every earlier instant is compacted.
    return own !== undefined || (!timeline.layout.hasCompletionTimes && time <= lastDelta);
  });
  if (blocking) return `the ${blocking.action} ${blocking.time} is pending`;
  const unfinished = timeline.instants.find(
    ({ state, action }) => state !== 'completed' && !['compaction', 'clean'].includes(action),
  );
  if (unfinished && !pending) return `its ${unfinished.action} ${unfinished.time} is pending`;
  const unknown = await unaccountedFile(metadata);
  return unknown === undefined ? null : `its timeline does not account for ${unknown}`;
}

/** Writes a base file for each slice, reads it back, and commits. */
export async function compactMetadataSlices(
  hold: LockedTable,
  metadata: MetadataTable,
  { time, plan, slices }: { time: string; plan: CompactionPlan; slices: FileSlice[] },
  signal?: AbortSignal,
): Promise<MetadataBaseFile[]> {
  const files: MetadataBaseFile[] = [];
  await performOwnInstant(hold, metadata, { kind: COMPACTION, time, plan }, async (storage) => {
    const partitionToWriteStats: Record<string, WriteStat[]> = {};
    for (const slice of slices) {
      signal?.throwIfAborted();
      const { partition, fileId } = slice;
      const { bytes, records, checksum } = await foldSlice(metadata, slice, signal);
      const name = `${fileId}_0-0-0_${time}.hfile`;
      const path = joinPath(partition, name);
      await hold.verify();
      await storage.write(path, bytes);
      if ((await checksumOfHFile(await storage.read(path), storage.describe(path))) !== checksum)
        throw new DamagedFileError(storage.describe(path), 'it does not hold the records that we wrote');
      files.push({ partition, name, size: bytes.length, records });
      (partitionToWriteStats[partition] ??= []).push({
        fileId,
        path,
        partitionPath: partition,
        prevCommit: slice.baseFile?.instant ?? 'null',
        numWrites: records,
        totalWriteBytes: bytes.length,
        fileSizeInBytes: bytes.length,
        totalLogFilesCompacted: slice.logFiles.length,
      });
    }
    const extraMetadata = { schema: recordSchemaOf(metadata.config.version) };
    return encodeCommitMetadata(
      { partitionToWriteStats, compacted: true, extraMetadata, operationType: 'COMPACT' },
      metadata.timeline.layout,
    );
  });
  return files;
}

/**
 * Finds a file that a compaction would skip though it may hold valid records: one whose name we cannot parse,
 * or a group's newest base file whose instant is neither on the active timeline nor archived.
 */
async function unaccountedFile({ storage, timeline, data }: MetadataTable): Promise<string | undefined> {
  for (const partition of data.config.metadataPartitions) {
    const names = await storage.listNames(partition);
    const bases = names.flatMap((name) => parseBaseFileName(name) ?? []);
    const unparsed = names.find(
      (name) =>
        /\.hfile$|\.log\.\d[\d_-]*$/.test(name) && !parseBaseFileName(name) && !parseLogFileName(name),
    );
    const unknown = bases.find(
      ({ fileId, instant }) =>
        !timeline.writeAt(instant) &&
        !timeline.isArchived(instant) &&
        !bases.some(
          (other) =>
            other.fileId === fileId && other.instant > instant && timeline.isCommitted(other.instant),
        ),
    );
    const name = unparsed ?? unknown?.name;
    if (name !== undefined) return joinPath(partition, name);
  }
  return undefined;
}
