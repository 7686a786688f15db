import { LaketenderError } from '@laketender/common/errors';
import { writeContainer } from '../avro/container.ts';
import type { RollbackFiles } from '../instants/rollback-files.ts';
import { encodeRollbackPlan, ROLLBACK_METADATA, rollbackMetadataOf } from '../instants/rollback-records.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { removeFences } from '../transaction/erase-attempt.ts';
import type { LockedTable } from '../transaction/locked-table.ts';
import { checkRollback } from './check-rollback.ts';
import { correctListing } from './listing.ts';
import type { RollbackFileFinder } from './rollback-file-finder.ts';
import { pendingRollbacksOf, type RollbackTarget } from './targets.ts';
import * as undo from './undo.ts';
import { isOutstanding } from './undone-files.ts';

export interface RollbackResult {
  /** The time of the rollback instant. Null for a compaction, which is rolled back without one. */
  time: string | null;
  /** The target's files and log blocks, as they were before the rollback. */
  rollbackFiles: RollbackFiles;
  /** The logs that the rollback added. */
  rollbackLogs: { size: number }[];
  reachedMetadataTable: boolean;
}

/** Returns what a rollback would remove, or throws if the rollback must be refused. It writes nothing. */
export async function stageRollback(
  table: HudiTable,
  target: RollbackTarget,
  fileFinder: RollbackFileFinder,
): Promise<RollbackFiles> {
  const rollbackFiles = await fileFinder.rollbackFilesOf(table, target);
  await checkRollback(table, target, rollbackFiles, fileFinder.scanner);
  return rollbackFiles;
}

/**
 * Rolls back a target that the caller has found dead while holding the lock. A write completes under the
 * lock, and only while its inflight file exists, so the lock must be held from that check until the inflight
 * file is gone.
 */
export async function rollBackTarget(
  locked: LockedTable,
  target: RollbackTarget,
  fileFinder: RollbackFileFinder,
): Promise<RollbackResult> {
  let rollbackFiles = await stageRollback(locked.table, target, fileFinder);
  // An attempt of ours that is only frozen could still publish a file.
  if (await removeFences(locked.storage, target.time))
    rollbackFiles = await fileFinder.rollbackFilesOf(locked.table, target);
  const result = await (target.kind === 'compaction' ? eraseAttempt : rollBackWithInstant)(
    locked,
    target,
    rollbackFiles,
  );
  await verifyRolledBack(await reloadTable(locked.table), target, result, fileFinder);
  return result;
}

/**
 * Runs the steps in Hudi's order, so that either Hudi or Laketender can finish the rollback from any step.
 */
async function rollBackWithInstant(
  locked: LockedTable,
  target: RollbackTarget,
  rollbackFiles: RollbackFiles,
): Promise<RollbackResult> {
  const { storage, table } = locked;
  const startedAt = Date.now();
  const info = { commitTime: target.time, action: target.action };
  const time = await undo.beginInstant(locked, 'rollback', target.rollback?.instant, () =>
    encodeRollbackPlan(storage, info, rollbackFiles),
  );
  const deleted = [...(target.rollback?.files ?? []), ...rollbackFiles.files];

  const reachedMetadataTable = await undo.eraseFromMetadata(locked, target.time);
  await undo.deleteDataFiles(locked, rollbackFiles.files);
  const slices = await undo.cancelBlocks(locked, rollbackFiles.slices);
  await correctListing(locked, time, slices, new Set(deleted.map(({ partition }) => partition)));

  await locked.verify();
  if (target.instant) await undo.deleteInstant(storage, table.timeline, target.instant);
  for (const each of [target.time, time]) await undo.deleteMarkersAndHeartbeat(storage, each);
  const record = { time, target: info, tookMs: Date.now() - startedAt, deleted, slices };
  const content = writeContainer(ROLLBACK_METADATA, rollbackMetadataOf(storage, record));
  await undo.completeInstant(locked, time, 'rollback', content);
  return {
    time,
    rollbackFiles,
    rollbackLogs: undo.addedLogs(rollbackFiles.slices, slices),
    reachedMetadataTable,
  };
}

/**
 * Rolls back a compaction without a rollback instant. A compaction is run again under the same time, and Hudi
 * counts the metadata of a rolled-back time as valid, so a rollback instant would expose the next attempt's
 * metadata before it completes. Hudi's unfinished rollbacks of the compaction are deleted too.
 */
async function eraseAttempt(
  locked: LockedTable,
  { time, instant }: RollbackTarget,
  rollbackFiles: RollbackFiles,
): Promise<RollbackResult> {
  const { storage, table } = locked;
  await locked.verify();
  const reachedMetadataTable = await undo.eraseFromMetadata(locked, time);
  await undo.deleteDataFiles(locked, rollbackFiles.files);
  if (instant?.files.inflight) await storage.delete(table.timeline.pathOf(instant, 'inflight'));
  await undo.deleteMarkersAndHeartbeat(storage, time);
  await dropRollbacksOf(locked, (other) => other === time);
  return { time: null, rollbackFiles, rollbackLogs: [], reachedMetadataTable };
}

/** Deletes the unfinished rollbacks of instants that have been undone in another way. */
export async function dropRollbacksOf(
  locked: LockedTable,
  isUndone: (time: string) => boolean,
): Promise<void> {
  const table = await reloadTable(locked.table);
  for (const { target, instant } of await pendingRollbacksOf(table)) {
    if (!isUndone(target.commitTime)) continue;
    await undo.eraseFromMetadata(locked, instant.time);
    await undo.deleteMarkersAndHeartbeat(locked.storage, instant.time);
    await undo.deleteInstant(locked.storage, table.timeline, instant);
  }
}

async function verifyRolledBack(
  table: HudiTable,
  target: RollbackTarget,
  { time }: RollbackResult,
  fileFinder: RollbackFileFinder,
): Promise<void> {
  const fail = (finding: string): never => {
    throw new LaketenderError(
      `${table.storage.location}: after the rollback of ${target.time}, ${finding}. Its writer may still be running.`,
    );
  };
  const { timeline } = table;
  const state = timeline.writeAt(target.time)?.state;
  if (state !== undefined && (time !== null || state !== 'requested')) fail(`it is ${state}`);
  if (time !== null && timeline.instantAt(time, 'rollback')?.state !== 'completed')
    fail(`${time} is not complete`);
  if ((await openMetadataTable(table))?.timeline.writeAt(target.time)) fail('the metadata table has it');
  if (isOutstanding(await fileFinder.rollbackFilesOf(table, target))) fail('storage has files of it');
}
