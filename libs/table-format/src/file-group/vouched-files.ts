import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { readFileListing } from '../metadata-table/read-indexes.ts';
import { fileNameOf, joinPath } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';

/**
 * Whether a commit wrote a file that bears its instant; undefined if nothing is left that could tell. It is asked of
 * every file, so an answer that is at hand comes without a promise.
 */
export type Vouch = (
  partition: string,
  file: { name: string; instant: string },
) => boolean | undefined | Promise<boolean | undefined>;

/** By the time of a commit, what `pathsNamedIn` gave for it. */
export type NamedPaths = Map<string, Set<string> | undefined>;

/**
 * A task that outlives its job can leave a file behind, with the instant of a commit that never named it.
 * The commit tells such a file from its own, and once the commit is archived, the metadata table does.
 */
export function vouchFor(table: HudiTable, named: NamedPaths = new Map()): Vouch {
  let listing: Map<string, Map<string, number>> | null | undefined;
  const readCommit = async (instant: Instant): Promise<void> => {
    named.set(instant.time, pathsNamedIn(await table.timeline.commitMetadata(instant)));
  };
  const readListing = async (): Promise<void> => {
    const metadata = await openMetadataTable(table);
    listing = metadata && (await readFileListing(metadata));
  };
  const vouch: Vouch = (partition, file) => {
    const instant = table.timeline.writeAt(file.instant);
    if (instant ? !named.has(instant.time) : listing === undefined)
      return (instant ? readCommit(instant) : readListing()).then(() => vouch(partition, file));
    if (instant) return named.get(instant.time)?.has(joinPath(partition, file.name));
    return listing ? (listing.get(partition)?.has(file.name) ?? false) : undefined;
  };
  return vouch;
}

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
  // An empty commit file says nothing either way.
  return paths.size === 0 && operationType === 'UNKNOWN' ? undefined : paths;
}
