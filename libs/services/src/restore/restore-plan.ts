import { DamagedFileError, RefusedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { listPartitions } from '@laketender/table-format/file-group/partitions';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { decodeRestorePlan, type RestorePlan } from '@laketender/table-format/instants/restore-records';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import { readSavepoint, savepointInstantsOf } from '@laketender/table-format/instants/savepoint-metadata';
import type { LogScanner } from '@laketender/table-format/rollback/log-contents';
import { rollbackFilesIn } from '@laketender/table-format/rollback/undone-files';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import { Timeline } from '@laketender/table-format/timeline/timeline';

export interface StagedRestore extends RestorePlan {
  /** The unfinished restore instant that this restore resumes, if there is one. */
  pending: Instant | undefined;
  rollbackFiles: RollbackFiles;
}

/** Works out what a restore would undo. Refuses a restore that no engine could run. It writes nothing. */
export async function stageRestore(
  table: HudiTable,
  savepoint: string,
  scanner: LogScanner,
): Promise<StagedRestore> {
  const { storage, timeline } = table;
  const refuse = (cause: string): never => {
    throw new RefusedError(`${storage.location} cannot be restored to ${savepoint}: ${cause}.`);
  };
  const savepoints = savepointInstantsOf(table);
  if (!savepoints.some(({ time }) => time === savepoint)) {
    const known = savepoints.map(({ time }) => time).join(', ');
    refuse(`there is no such savepoint (${known ? `savepoints: ${known}` : 'the table has none'})`);
  }
  if (timeline.writeAt(savepoint)?.state !== 'completed') refuse('its commit is not on the active timeline');
  const later = timeline.instants.find(({ action, time }) => action === 'savepoint' && time > savepoint);
  if (later) refuse(`that would undo the savepoint ${later.time}. Delete it first`);

  const pending = timeline.instants.find(
    ({ action, state }) => action === 'restore' && state !== 'completed',
  );
  const clean = timeline.instants.find(({ action, state }) => action === 'clean' && state !== 'completed');
  if (clean && !pending)
    refuse(`the clean ${clean.time} is pending, and may delete files of the savepoint. Finish it first`);
  const writes = [...timeline.completedWrites, ...timeline.pendingWrites].filter(
    ({ time }) => time > savepoint,
  );
  const undone = writes.map(({ time, action }) => ({ commitTime: time, action }));
  undone.sort((a, b) => (a.commitTime < b.commitTime ? 1 : -1));
  const plan: RestorePlan = pending
    ? await planOf(table, pending)
    : { savepoint, undone, plannedBy: 'laketender' };
  if (plan.savepoint !== savepoint)
    refuse(`a restore to ${plan.savepoint} is pending. Finish that one first`);
  const planned = new Set(plan.undone.map(({ commitTime }) => commitTime));
  const unplanned = writes.find(({ time }) => !planned.has(time) && time > (pending?.time ?? ''));
  if (unplanned) refuse(`${unplanned.time} was written while the restore ${pending?.time} was pending`);

  // Everything with a later instant time is undone, even what a task wrote after its write was rolled back.
  const rollbackFiles = await rollbackFilesIn(await listPartitions(storage), scanner, {
    isUndone: (time) => time > savepoint,
    takesLogs: true,
    isSuspect: () => !table.config.features.logs.namedAfterWrite,
  });
  const archived = await archivedWriteAfter(table, plan, rollbackFiles);
  if (archived) refuse(`the later commit ${archived} has been archived`);
  return { ...plan, pending, rollbackFiles };
}

/**
 * Refuses a savepoint that has lost a file, as it does when a clean was planned before the savepoint was
 * made.
 */
export async function checkSavepointedFiles(table: HudiTable, savepoint: string): Promise<void> {
  const { storage, timeline } = table;
  const kept = timeline.instants.filter(({ time }) => time <= savepoint);
  const restored = { ...table, timeline: new Timeline(storage, timeline.layout, kept) };
  try {
    await checkListedFiles(table, savepoint);
    const slices = await latestSlices(restored);
    const committed = await CommittedFiles.of(restored);
    committed.assertNoGroupLost(slices);
    for (const slice of slices) await committed.blocksOf(slice);
  } catch (error) {
    if (!(error instanceof DamagedFileError)) throw error;
    throw new RefusedError(`${storage.location} cannot be restored to ${savepoint}: ${error.message}.`, {
      cause: error,
    });
  }
}

/**
 * Finds an archived write that is later than the savepoint, since archival can be configured to pass a
 * savepoint. The data files are checked too, in case the archive has been deleted.
 */
async function archivedWriteAfter(
  table: HudiTable,
  { savepoint, undone }: RestorePlan,
  { files, slices }: RollbackFiles,
): Promise<string | undefined> {
  const { timeline } = table;
  const saved = new Set(savepointInstantsOf(table).map(({ time }) => time));
  if (timeline.completedWrites.some(({ time }) => time < savepoint && !saved.has(time))) return undefined;
  const planned = new Set(undone.map(({ commitTime }) => commitTime));
  const written = [
    ...files.flatMap(({ name }) => parseBaseFileName(name)?.instant ?? []),
    ...slices.flatMap(({ uncancelled }) => uncancelled),
  ];
  return (
    written.find((time) => !planned.has(time) && timeline.isArchived(time)) ??
    (await readArchivedInstants(table, { after: savepoint })).find(isWrite)?.time
  );
}

async function checkListedFiles(table: HudiTable, savepoint: string): Promise<void> {
  const { storage, timeline } = table;
  const instant = timeline.instantAt(savepoint, 'savepoint');
  if (!instant) return;
  // A savepoint that is made after later writes can list their logs too.
  const isNeeded = (name: string): boolean =>
    ((parseLogFileName(name) ?? parseBaseFileName(name))?.instant ?? '') <= savepoint;
  for (const [partition, names] of (await readSavepoint(table, instant)).files) {
    const present = new Set(await storage.listNames(partition));
    const lost = names.find((name) => isNeeded(name) && !present.has(name));
    if (lost) throw new DamagedFileError(storage.describe(joinPath(partition, lost)), 'it is missing');
  }
}

async function planOf({ storage, timeline }: HudiTable, restore: Instant): Promise<RestorePlan> {
  const path = timeline.pathOf(restore, 'requested');
  return decodeRestorePlan(await storage.read(path), storage.describe(path));
}
