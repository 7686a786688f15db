import { DamagedFileError, RefusedError } from '@laketender/common/errors';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { joinPath } from '@laketender/storage/storage';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { fileGroupsIn } from '@laketender/table-format/file-system-view/file-groups';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { executionOn, type Execution } from '../service/execution.ts';
import type { RunOptions, SparkSettings } from '../service/run-options.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import { UNVERIFIED_FOLDER } from '../service/unverified.ts';
import { verifyRewrite, type Verified } from '../spark/verification/verify-rewrite.ts';

// Hudi reports what a clustering wrote only by committing it. So a mark file blocks cleaning from just before
// that commit until the new files are verified, and the old files stay for as long as they may be needed.

export function markPathOf(time: string): string {
  return joinPath(UNVERIFIED_FOLDER, time);
}

/**
 * Verifies a completed clustering against the file groups that it replaced. If it passes, the mark is
 * deleted, so cleaning can resume.
 */
export async function verifyClustering(
  execution: Execution,
  time: string,
  settings: SparkSettings,
): Promise<Verified> {
  const table = await reloadTable(execution.table);
  const instant = table.timeline.writeAt(time);
  try {
    if (instant?.state !== 'completed')
      throw new VerificationError(
        `${table.storage.location}: the clustering ${time} is not on the active timeline.`,
      );
    const stats = Object.values((await table.timeline.commitMetadata(instant)).partitionToWriteStats).flat();
    const rewrite = { service: 'clustering', time, inputs: await inputsOf(table, instant), stats } as const;
    const verified = await verifyRewrite(table, rewrite, settings, execution);
    await execution.session.exclusively('the verification', ({ storage }) =>
      storage.delete(markPathOf(time)),
    );
    return verified;
  } catch (error) {
    if (!(error instanceof VerificationError || error instanceof DamagedFileError)) throw error;
    throw new VerificationError(
      `${error.message} It is committed, and the table is not cleaned until you delete ` +
        `${table.storage.describe(markPathOf(time))}.`,
      { cause: error },
    );
  }
}

/** Finishes the verifications that a crash or a cancellation cut short. It needs no Spark. */
export async function verifyMarked(handle: TableHandle, options: RunOptions): Promise<void> {
  const marks = (await handle.storage.listNames(UNVERIFIED_FOLDER)).filter((name) => /^\d+$/.test(name));
  if (marks.length === 0) return;
  const execution = await executionOn(await openTableOf(handle, { forHudi: true }), handle, options);
  for (const time of marks.sort()) {
    // A mark and its commit are written in one hold of the lock, so a mark without a commit is stale.
    const isCommitted = await execution.session.exclusively(
      'the verification',
      async ({ table, storage }) => {
        if (!table.timeline.isCommitted(time)) await storage.delete(markPathOf(time));
        return table.timeline.isCommitted(time);
      },
    );
    if (!isCommitted) continue;
    execution.onProgress(`Verifying the clustering ${time}, which holds cleaning back`);
    await verifyClustering(execution, time, options.spark ?? {}).catch((error: unknown) => {
      throw error instanceof VerificationError ? new RefusedError(error.message, { cause: error }) : error;
    });
  }
}

async function inputsOf(table: HudiTable, instant: Instant): Promise<FileSlice[]> {
  const { storage } = table;
  const planned =
    (await readReplaceRequest(table, instant))?.clustering?.groups.flatMap((g) => g.slices) ?? [];
  const listings = [];
  for (const partition of new Set(planned.map((slice) => slice.partition)))
    listings.push({ partition, files: await storage.list(partition) });
  const groups = await fileGroupsIn(table, listings);
  const byKey = new Map(groups.map((group) => [fileGroupKey(group.partition, group.fileId), group]));
  return planned.map(({ partition, fileId }) => {
    const key = fileGroupKey(partition, fileId);
    const slice = byKey.get(key)?.slices.findLast(({ baseInstant }) => baseInstant < instant.time);
    if (slice) return slice;
    throw new VerificationError(
      `${storage.describe(key)} is gone, so the clustering ${instant.time} cannot be verified.`,
    );
  });
}
