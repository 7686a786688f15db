import { LaketenderError, RefusedError } from '@laketender/common/errors';
import { groupBy } from '@laketender/common/group-by';
import { encodeRestoreMetadata, encodeRestorePlan } from '@laketender/table-format/instants/restore-records';
import type { CancelledSlice } from '@laketender/table-format/instants/rollback-files';
import type { RollbackRecord } from '@laketender/table-format/instants/rollback-records';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { correctListing, listedButGone } from '@laketender/table-format/rollback/listing';
import type { LogScanner } from '@laketender/table-format/rollback/log-contents';
import { dropRollbacksOf } from '@laketender/table-format/rollback/roll-back-target';
import * as undo from '@laketender/table-format/rollback/undo';
import { isOutstanding } from '@laketender/table-format/rollback/undone-files';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { rewindMetadata } from './metadata-rewind.ts';
import { checkSavepointedFiles, stageRestore, type StagedRestore } from './restore-plan.ts';

export interface RestoreResult {
  time: string;
  /** The logs that the restore added. */
  rollbackLogs: { size: number }[];
}

/** Runs a restore that was staged and checked during this hold of the lock. Each step can be repeated. */
export async function runRestore(
  hold: LockedTable,
  staged: StagedRestore,
  scanner: LogScanner,
): Promise<RestoreResult> {
  const { storage, table, indexes } = hold;
  const { savepoint, rollbackFiles } = staged;
  const startedAt = Date.now();
  const time = await undo.beginInstant(hold, 'restore', staged.pending, () => encodeRestorePlan(staged));
  const times = staged.undone.map(({ commitTime }) => commitTime);
  const instants = times.flatMap((each) => table.timeline.writeAt(each) ?? []);

  // Newest first, so that the timeline passes only through states that the table once had.
  for (const instant of instants) {
    if (instant.state === 'completed') await storage.delete(table.timeline.pathOf(instant));
    await undo.deleteMarkersAndHeartbeat(storage, instant.time);
  }
  if (indexes && times.length > 0) await rewindMetadata(hold, indexes.metadata, times);
  await undo.deleteDataFiles(hold, rollbackFiles.files);
  const slices = await undo.cancelBlocks(hold, rollbackFiles.slices);
  await dropRollbacksOf(hold, (other) => other > savepoint);
  for (const instant of instants) await undo.deleteInstant(storage, table.timeline, instant);

  await correctListing(hold, time, slices);
  const records = recordsOf(time, staged, slices);
  await undo.completeInstant(
    hold,
    time,
    'restore',
    encodeRestoreMetadata(storage, time, Date.now() - startedAt, records),
  );
  await verifyRestored(await reloadTable(table), savepoint, scanner);
  return { time, rollbackLogs: undo.addedLogs(rollbackFiles.slices, slices) };
}

function recordsOf(
  time: string,
  { undone, rollbackFiles }: StagedRestore,
  slices: CancelledSlice[],
): RollbackRecord[] {
  const files = groupBy(rollbackFiles.files, ({ instant }) => instant);
  return undone.map((target) => ({
    time,
    target,
    tookMs: 0,
    deleted: files.get(target.commitTime) ?? [],
    slices: slices
      .map((slice) => ({
        ...slice,
        logs: slice.logs.filter(({ instants }) => instants.includes(target.commitTime)),
      }))
      .filter(({ logs }) => logs.length > 0),
  }));
}

async function verifyRestored(table: HudiTable, savepoint: string, scanner: LogScanner): Promise<void> {
  const fail = (finding: string, cause?: unknown): never => {
    throw new LaketenderError(`${table.storage.location}: after the restore to ${savepoint}, ${finding}`, {
      cause,
    });
  };
  try {
    const { undone, rollbackFiles } = await stageRestore(table, savepoint, scanner);
    if (undone.length > 0 || isOutstanding(rollbackFiles))
      fail('a later write is there. A writer may still be running.');
    await checkSavepointedFiles(table, savepoint);
  } catch (error) {
    // A `RefusedError` would tell the caller that nothing was written, so it is rethrown as a failure.
    throw error instanceof RefusedError ? fail(`its check failed: ${error.message}`, error) : error;
  }
  const metadata = await openMetadataTable(table);
  const [gone] = metadata ? await listedButGone(metadata) : [];
  if (gone) fail(`the metadata table lists ${gone.name}, which is gone.`);
}
