import { openArchive } from '../archive/open-archive.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** The key in a commit's extra metadata that holds a stream's position. */
export function checkpointKeyOf(stream: string): string {
  return `laketender.checkpoint.${stream}`;
}

/**
 * Returns a stream's position as of its last commit, or null if it has made none. The archive is searched
 * too, since other writers may have archived that commit.
 */
export async function checkpointOf(table: HudiTable, stream: string): Promise<string | null> {
  const key = checkpointKeyOf(stream);
  for (const instant of table.timeline.completedWrites.toReversed()) {
    const position = (await table.timeline.commitMetadata(instant)).extraMetadata[key];
    if (position !== undefined) return position;
  }
  let newest: { time: string; position: string } | undefined;
  const isWanted = (_first: string, last: string): boolean => !newest || last > newest.time;
  for await (const { time, commit } of openArchive(table).scan({
    isWanted,
    withCommits: true,
    newestFirst: true,
  })) {
    const position = commit?.extraMetadata[key];
    if (position !== undefined && isWanted(time, time)) newest = { time, position };
  }
  return newest?.position ?? null;
}
