import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { readFileListing } from '../metadata-table/read-indexes.ts';
import { fileNameOf, joinPath } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';

/** Whether a commit wrote a file that bears its instant; undefined if nothing is left that could tell. */
export type Vouch = (
  partition: string,
  file: { name: string; instant: string },
) => Promise<boolean | undefined>;

/**
 * A task that outlives its job can leave a file behind, with the instant of a commit that never named it.
 * The commit tells such a file from its own, and once the commit is archived, the metadata table does.
 */
export function vouchFor(table: HudiTable): Vouch {
  const named = new Map<Instant, Set<string> | undefined>();
  let listing: Map<string, Map<string, number>> | null | undefined;
  return async (partition, { name, instant: time }) => {
    const instant = table.timeline.writeAt(time);
    if (instant) {
      if (!named.has(instant)) named.set(instant, pathsNamedIn(await table.timeline.commitMetadata(instant)));
      return named.get(instant)?.has(joinPath(partition, name));
    }
    if (listing === undefined) {
      const metadata = await openMetadataTable(table);
      listing = metadata && (await readFileListing(metadata));
    }
    return listing ? (listing.get(partition)?.has(name) ?? false) : undefined;
  };
}

export function pathsNamedIn({
  partitionToWriteStats,
  operationType,
}: CommitMetadata): Set<string> | undefined {
  const paths = Object.entries(partitionToWriteStats).flatMap(([partition, stats]) =>
    stats
      .flatMap((stat) => [stat.path ?? '', ...(stat.logFiles ?? [])])
      .map((path) => joinPath(partition, fileNameOf(path))),
  );
  // An empty commit file says nothing either way.
  return paths.length === 0 && operationType === 'UNKNOWN' ? undefined : new Set(paths);
}
