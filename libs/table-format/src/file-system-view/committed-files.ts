import { mapConcurrent } from '@laketender/common/concurrency';
import { DamagedFileError } from '@laketender/common/errors';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { replacedFileGroups } from '../file-group/build-file-groups.ts';
import { readCommittedBlocks, type SliceBlock, type SliceLog } from '../file-group/committed-blocks.ts';
import { parseBaseFileName, parseLogFileName } from '../file-group/file-name.ts';
import { fileGroupKey, type FileSlice } from '../file-group/file-slice.ts';
import { hasConsistentHashing, pendingBuckets } from '../instants/bucket-resize.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { WriteStat } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';

const READ_CONCURRENCY = 8;

interface CommittedFile {
  instant: Instant;
  name: string;
  path: string;
  stat: WriteStat;
}

/**
 * The files that the commits of the active timeline say that they wrote. A listing cannot tell a lost file
 * from one that never existed, or a damaged block from one that a crashing writer tore. The commits can.
 */
export class CommittedFiles {
  private readonly table: HudiTable;
  private readonly byGroup: Map<string, CommittedFile[]>;

  private constructor(table: HudiTable, byGroup: Map<string, CommittedFile[]>) {
    this.table = table;
    this.byGroup = byGroup;
  }

  static async of(table: HudiTable): Promise<CommittedFiles> {
    const byGroup = new Map<string, CommittedFile[]>();
    const commits = await mapConcurrent(
      READ_CONCURRENCY,
      table.timeline.completedWrites,
      async (instant) => ({
        instant,
        ...(await table.timeline.commitMetadata(instant)),
      }),
    );
    for (const { instant, partitionToWriteStats } of commits) {
      for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
        for (const stat of stats) {
          const name = fileNameOf(stat.path ?? '');
          const log = parseLogFileName(name);
          const file = log ?? parseBaseFileName(name);
          // Hudi also lists the logs of failed tasks, with no rows, so that they get cleaned.
          if (!file || log?.isCdc || (log && !stat.numWrites && !stat.numDeletes)) continue;
          const key = fileGroupKey(partition, file.fileId);
          const files = byGroup.get(key) ?? [];
          files.push({ instant, name, path: joinPath(partition, name), stat });
          byGroup.set(key, files);
        }
      }
    }
    for (const key of await replacedFileGroups(table.timeline)) byGroup.delete(key);
    for (const key of await unfilledBuckets(table, byGroup)) byGroup.delete(key);
    return new CommittedFiles(table, byGroup);
  }

  /**
   * Throws if a file group that a commit wrote is missing from `slices`, which are the latest slices of the
   * table or of `partitions`.
   */
  assertNoGroupLost(slices: FileSlice[], partitions?: ReadonlySet<string>): void {
    const found = new Set(slices.map(({ partition, fileId }) => fileGroupKey(partition, fileId)));
    for (const [key, files] of this.byGroup) {
      const newest = files.at(-1);
      const isWanted = partitions?.has(key.slice(0, key.lastIndexOf('/'))) ?? true;
      if (newest && isWanted && !found.has(key)) throw this.missing(newest);
    }
  }

  /**
   * Returns a slice's committed blocks, after checking that everything committed to the slice is intact.
   * `until` is the pending compaction at which the slice ends, if it is not the group's latest. With
   * `asWritten`, only the writers' own blocks are returned, and none of a log compaction.
   */
  async blocksOf(slice: FileSlice, until?: string, asWritten = false): Promise<SliceBlock[]> {
    const { storage, timeline } = this.table;
    const expected = (this.byGroup.get(fileGroupKey(slice.partition, slice.fileId)) ?? []).filter((file) => {
      const time = this.slicingTimeOf(file);
      // Logs without a base file make a slice of their own, which must not hide that the base file is gone.
      const start = parseLogFileName(file.name) ? slice.baseInstant : (slice.baseFile?.instant ?? '');
      return time >= start && (until === undefined || time < until);
    });
    for (const file of expected) this.assertPresent(file, slice);
    const log = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time), {
      skipsFoldedBlocks: this.table.config.features.logs.skipsCompactedBlocks && !asWritten,
    });
    for (const range of log.torn) {
      const owner = this.ownerOf(range, expected, log);
      if (owner === undefined) continue;
      const cause = `the log block at offset ${range.offset} is torn, though the commit ${owner} wrote it`;
      throw new DamagedFileError(storage.describe(range.path), cause);
    }
    return asWritten ? log.blocks.filter(({ header }) => header.compactedInstants === undefined) : log.blocks;
  }

  private slicingTimeOf({ instant, name }: CommittedFile): string {
    const log = parseLogFileName(name);
    if (!log) return instant.time;
    // A log from before an upgrade is named after its slice, though its commit now has a completion time.
    return log.instant === instant.time ? (instant.completionTime ?? log.instant) : log.instant;
  }

  private assertPresent(file: CommittedFile, slice: FileSlice): void {
    const log = slice.logFiles.find(({ name }) => name === file.name);
    if (!log && slice.baseFile?.instant !== file.instant.time) throw this.missing(file);
    const { baseFile } = file.stat;
    if (baseFile && !slice.baseFile) {
      const path = this.table.storage.describe(joinPath(slice.partition, fileNameOf(baseFile)));
      throw new DamagedFileError(path, `the commit ${file.instant.time} changed it, but it is missing`);
    }
    const committedSize = file.stat.fileSizeInBytes ?? 0;
    if (log && log.size < committedSize) {
      const cause = `it has ${log.size} bytes, but the commit ${file.instant.time} wrote ${committedSize}`;
      throw new DamagedFileError(this.table.storage.describe(file.path), cause);
    }
  }

  private ownerOf(
    range: SliceLog['torn'][number],
    expected: CommittedFile[],
    log: SliceLog,
  ): string | undefined {
    const { timeline } = this.table;
    const writer = expected.find(({ path, stat }) => {
      const start = stat.logOffset ?? 0;
      const end = stat.totalWriteBytes ? start + stat.totalWriteBytes : (stat.fileSizeInBytes ?? 0);
      return path === range.path && range.offset < end && range.end > start;
    });
    if (writer) return writer.instant.time;
    // An archived commit's write stats are not at hand. If a task that was retried had torn the block, an
    // intact block would follow.
    const named = this.table.config.features.logs.namedAfterWrite
      ? parseLogFileName(fileNameOf(range.path))?.instant
      : undefined;
    const instant = named ?? range.instant;
    if (instant === undefined || !timeline.isArchived(instant)) return undefined;
    const wasRetried = log.blocks.some(
      (block) => block.instant === instant && (block.path !== range.path || range.isCutShort),
    );
    return wasRetried ? undefined : instant;
  }

  private missing({ path, instant }: CommittedFile): DamagedFileError {
    return new DamagedFileError(
      this.table.storage.describe(path),
      `the commit ${instant.time} wrote it, but it is missing`,
    );
  }
}

/**
 * Returns the keys of the new buckets of resizes that are pending or were rolled back. Their logs only repeat
 * the logs of the old buckets.
 */
async function unfilledBuckets(table: HudiTable, byGroup: Map<string, CommittedFile[]>): Promise<string[]> {
  const { timeline, storage } = table;
  const followsNoCommit = ({ name }: CommittedFile): boolean => {
    const instant = parseLogFileName(name)?.instant;
    return instant !== undefined && !timeline.isCommitted(instant) && !timeline.writeAt(instant);
  };
  const abandoned = [...byGroup].filter(([, files]) => files.every(followsNoCommit)).map(([key]) => key);
  const isResized = abandoned.length > 0 && (await hasConsistentHashing(storage));
  return [...(await pendingBuckets(table)), ...(isResized ? abandoned : [])];
}
