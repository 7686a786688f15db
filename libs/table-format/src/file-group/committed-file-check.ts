import { fileNameOf, joinPath } from '@laketender/storage/storage';
import type { HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';
import { parseLogFileName } from './file-name.ts';

/**
 * Says whether the commit whose instant is in a file's name really wrote that file, or undefined if no record
 * is left to tell. It is called for every file, so an answer that needs no I/O is returned without a promise.
 */
export type CommittedFileCheck = (
  partition: string,
  file: { name: string; instant: string },
) => boolean | undefined | Promise<boolean | undefined>;

/** The result of `pathsNamedIn` for each commit, by the commit's time. */
export type NamedPaths = Map<string, Set<string> | undefined>;

/**
 * A task that outlives its job can leave a stray file, which is named after a commit that never listed it. The returned function detects strays from the commit's metadata or, once the commit is archived, from
 * `listed`, the metadata table's listing.
 */
export function committedFileCheckFrom(
  table: HudiTable,
  named: NamedPaths,
  listed: () => Promise<ListedFiles | null>,
): CommittedFileCheck {
  let listing: ListedFiles | null | undefined;
  const readCommit = async (instant: Instant): Promise<void> => {
    named.set(instant.time, pathsNamedIn(await table.timeline.commitMetadata(instant)));
  };
  const readListing = async (): Promise<void> => {
    listing = await listed();
  };
  const isCommittedFile: CommittedFileCheck = (partition, file) => {
    const instant = table.timeline.writeAt(file.instant);
    // During the resize of a bucket index, writers name the new buckets' logs after that clustering.
    if (instant?.files.requested?.includes('.clustering.') && parseLogFileName(file.name)) return undefined;
    if (instant ? !named.has(instant.time) : listing === undefined)
      return (instant ? readCommit(instant) : readListing()).then(() => isCommittedFile(partition, file));
    if (instant) return named.get(instant.time)?.has(joinPath(partition, file.name));
    return listing ? (listing.get(partition)?.has(file.name) ?? false) : undefined;
  };
  return isCommittedFile;
}

/** For each partition, the size of each file that the metadata table lists. */
export type ListedFiles = Map<string, Map<string, number>>;

export function pathsNamedIn({
  partitionToWriteStats,
  operationType,
}: CommitMetadata): Set<string> | undefined {
  const paths = new Set<string>();
  for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
    for (const { path, logFiles } of stats) {
      paths.add(joinPath(partition, fileNameOf(path ?? '')));
      for (const log of logFiles ?? []) paths.add(joinPath(partition, fileNameOf(log)));
    }
  }
  // An empty commit file does not tell which files the commit wrote.
  return paths.size === 0 && operationType === 'UNKNOWN' ? undefined : paths;
}
