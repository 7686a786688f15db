import { LaketenderError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { writeContainer } from '../avro/container.ts';
import { markerFolderOf } from '../file-group/markers.ts';
import type { RollbackFiles } from '../instants/rollback-files.ts';
import { encodeRollbackPlan, ROLLBACK_METADATA, rollbackMetadataOf } from '../instants/rollback-records.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { isFenceName } from '../transaction/fence.ts';
import type { Hold } from '../transaction/hold.ts';
import { isOutstanding } from './find-rollback-files.ts';
import { correctListing } from './listing.ts';
import { checkRollback } from './obstacles.ts';
import type { Survey } from './survey.ts';
import { pendingRollbacksOf, type RollbackTarget } from './targets.ts';
import * as undo from './undo.ts';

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
  survey: Survey,
): Promise<RollbackFiles> {
  const rollbackFiles = await survey.rollbackFilesOf(table, target);
  await checkRollback(table, target, rollbackFiles, survey.scanner);
  return rollbackFiles;
}

/**
 * Rolls back a target that the caller has found dead while holding the lock. A write completes under the
 * lock, and only while its inflight file exists, so the lock must be held from that check until the inflight
 * file is gone.
 */
export async function rollBackTarget(
  hold: Hold,
  target: RollbackTarget,
  survey: Survey,
): Promise<RollbackResult> {
  let rollbackFiles = await stageRollback(hold.table, target, survey);
  if (await stopOurAttempts(hold, target.time))
    rollbackFiles = await survey.rollbackFilesOf(hold.table, target);
  const result = await (target.kind === 'compaction' ? eraseAttempt : rollBackWithInstant)(
    hold,
    target,
    rollbackFiles,
  );
  await verifyRolledBack(await reloadTable(hold.table), target, result, survey);
  return result;
}

/**
 * Removes the fences of our attempts at the instant, since an attempt that is only frozen could still publish
 * a file. Returns whether there were any.
 */
async function stopOurAttempts({ storage }: Hold, time: string): Promise<boolean> {
  const fences = (await storage.listNames(markerFolderOf(time))).filter(isFenceName);
  for (const name of fences) await storage.deleteFolder(joinPath(markerFolderOf(time), name));
  return fences.length > 0;
}

/**
 * Runs the steps in Hudi's order, so that either Hudi or Laketender can finish the rollback from any step.
 */
async function rollBackWithInstant(
  hold: Hold,
  target: RollbackTarget,
  rollbackFiles: RollbackFiles,
): Promise<RollbackResult> {
  const { storage, table } = hold;
  const startedAt = Date.now();
  const info = { commitTime: target.time, action: target.action };
  const time = await undo.beginInstant(hold, 'rollback', target.rollback?.instant, () =>
    encodeRollbackPlan(storage, info, rollbackFiles),
  );
  const deleted = [...(target.rollback?.files ?? []), ...rollbackFiles.files];

  const reachedMetadataTable = await undo.eraseFromMetadata(hold, target.time);
  await undo.deleteDataFiles(hold, rollbackFiles.files);
  const slices = await undo.cancelBlocks(hold, rollbackFiles.slices);
  await correctListing(hold, time, slices, new Set(deleted.map(({ partition }) => partition)));

  await hold.verify();
  if (target.instant) await undo.deleteInstant(storage, table.timeline, target.instant);
  for (const each of [target.time, time]) await undo.deleteMarkersAndHeartbeat(storage, each);
  const record = { time, target: info, tookMs: Date.now() - startedAt, deleted, slices };
  const content = writeContainer(ROLLBACK_METADATA, rollbackMetadataOf(storage, record));
  await undo.completeInstant(hold, time, 'rollback', content);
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
  hold: Hold,
  { time, instant }: RollbackTarget,
  rollbackFiles: RollbackFiles,
): Promise<RollbackResult> {
  const { storage, table } = hold;
  await hold.verify();
  const reachedMetadataTable = await undo.eraseFromMetadata(hold, time);
  await undo.deleteDataFiles(hold, rollbackFiles.files);
  if (instant?.files.inflight) await storage.delete(table.timeline.pathOf(instant, 'inflight'));
  await undo.deleteMarkersAndHeartbeat(storage, time);
  await dropRollbacksOf(hold, (other) => other === time);
  return { time: null, rollbackFiles, rollbackLogs: [], reachedMetadataTable };
}

/** Deletes the unfinished rollbacks of instants that have been undone in another way. */
export async function dropRollbacksOf(hold: Hold, isUndone: (time: string) => boolean): Promise<void> {
  const table = await reloadTable(hold.table);
  for (const { target, instant } of await pendingRollbacksOf(table)) {
    if (!isUndone(target.commitTime)) continue;
    await undo.eraseFromMetadata(hold, instant.time);
    await undo.deleteMarkersAndHeartbeat(hold.storage, instant.time);
    await undo.deleteInstant(hold.storage, table.timeline, instant);
  }
}

async function verifyRolledBack(
  table: HudiTable,
  target: RollbackTarget,
  { time }: RollbackResult,
  survey: Survey,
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
  if (isOutstanding(await survey.rollbackFilesOf(table, target))) fail('storage has files of it');
}
