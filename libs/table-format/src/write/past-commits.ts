import { openArchive } from '../archive/open-archive.ts';
import { DELETE_PARTITION } from '../instants/replace-request.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import { checkpointKeyOf } from './checkpoints.ts';

/** The times of all commits that a stream has made. */
export async function commitsOfStream(table: HudiTable, stream: string): Promise<string[]> {
  const times: string[] = [];
  for await (const [time, { extraMetadata }] of allCommitsOf(table))
    if (checkpointKeyOf(stream) in extraMetadata) times.push(time);
  return times;
}

/** The partitions that an expiry or a writer has ever dropped. */
export async function droppedPartitionsOf(table: HudiTable): Promise<Set<string>> {
  const dropped = new Set<string>();
  for await (const [, { operationType, partitionToReplaceFileIds = {} }] of allCommitsOf(table))
    if (operationType === DELETE_PARTITION) for (const name in partitionToReplaceFileIds) dropped.add(name);
  return dropped;
}

/** Yields all of the table's commits, including the archived ones. */
async function* allCommitsOf(table: HudiTable): AsyncGenerator<[time: string, commit: CommitMetadata]> {
  for (const instant of table.timeline.completedWrites)
    yield [instant.time, await table.timeline.commitMetadata(instant)];
  for await (const { time, commit } of openArchive(table).scan({ isWanted: () => true, withCommits: true }))
    if (commit) yield [time, commit];
}
