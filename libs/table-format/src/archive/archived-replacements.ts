import { fileGroupKey } from '../file-group/file-slice.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import { openArchive } from './open-archive.ts';

export interface Replacement {
  /** The time of the archived `replacecommit`. */
  time: string;
  /** The time of the last write to the file group after the replacement, pending or complete, if any. */
  laterWrite: string | null;
}

/**
 * Finds the file groups of `files` that an archived `replacecommit` replaced. Readers treat such a group as
 * live, since only an active `replacecommit` hides it.
 */
export async function archivedReplacements(
  table: HudiTable,
  files: { partition: string; fileId: string; instant: string }[],
): Promise<Map<string, Replacement>> {
  const { timeline } = table;
  const lastWrites = new Map<string, string>();
  const noteWrite = (key: string, time: string): void => {
    if (time > (lastWrites.get(key) ?? '')) lastWrites.set(key, time);
  };
  const noteCommit = (time: string, { partitionToWriteStats }: CommitMetadata): void => {
    for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
      for (const { fileId } of stats) {
        const key = fileGroupKey(partition, fileId ?? '');
        if (lastWrites.has(key)) noteWrite(key, time);
      }
    }
  };
  let oldest: string | undefined;
  for (const { partition, fileId, instant } of files) {
    noteWrite(fileGroupKey(partition, fileId), instant);
    if (timeline.isArchived(instant) && instant < (oldest ?? '~')) oldest = instant;
  }
  if (oldest === undefined) return new Map();

  const replaced = new Map<string, string>();
  const isWanted = (_first: string, last: string): boolean => last >= oldest;
  for await (const { time, commit } of openArchive(table).scan({ isWanted, withCommits: true })) {
    if (!commit || timeline.writeAt(time)) continue;
    noteCommit(time, commit);
    for (const [partition, fileIds] of Object.entries(commit.partitionToReplaceFileIds ?? {})) {
      for (const key of fileIds.map((fileId) => fileGroupKey(partition, fileId)))
        if (lastWrites.has(key)) replaced.set(key, time);
    }
  }
  if (replaced.size === 0) return new Map();

  for (const write of timeline.completedWrites) {
    const commit = await timeline.commitMetadata(write);
    noteCommit(write.time, commit);
    // A group that an active commit has replaced once more is hidden again.
    for (const [partition, fileIds] of Object.entries(commit.partitionToReplaceFileIds ?? {}))
      for (const fileId of fileIds) replaced.delete(fileGroupKey(partition, fileId));
  }
  return new Map(
    [...replaced].map(([key, time]) => {
      const last = lastWrites.get(key) ?? '';
      return [key, { time, laterWrite: last > time ? last : null }];
    }),
  );
}
