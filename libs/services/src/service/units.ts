import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { RewriteSite } from '@laketender/engine/rewrite/site';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { ClaimedPlan } from './execution.ts';

/** The site at which this process runs the units of a plan that it has claimed. */
export function ownSiteOf(
  { attempt, session, memoryBytes, signal }: ClaimedPlan,
  shape: TableShape,
): RewriteSite {
  return {
    shape,
    clock: session.clock,
    instantTime: attempt.instantTime,
    publisher: attempt,
    memoryBytes,
    signal,
  };
}

type FileGroupId = Pick<FileSlice, 'partition' | 'fileId'>;

/** Throws unless the units' results cover each planned file group exactly once. Otherwise a commit would lose or double rows. */
export function assertEachRewrittenOnce(
  { table, instant }: ClaimedPlan,
  planned: FileGroupId[],
  rewritten: FileGroupId[],
): void {
  const listOf = (groups: FileGroupId[]): string =>
    JSON.stringify(groups.map(({ partition, fileId }) => fileGroupKey(partition, fileId)).sort());
  if (listOf(planned) === listOf(rewritten)) return;
  throw new VerificationError(
    `${table.storage.location}: the results for ${instant.time} do not cover each of its file groups once, so nothing was committed.`,
  );
}
