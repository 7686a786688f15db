import { LaketenderError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { startMeter } from '@laketender/engine/run/cost';
import {
  encodeSavepoint,
  readSavepoint,
  type Savepoint,
} from '@laketender/table-format/instants/savepoint-metadata';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { executionOn } from '../service/execution.ts';
import type { RunOptions } from '../service/run-options.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import { summaryOf } from './list-savepoints.ts';
import { doneWith, unchanged } from './outcome.ts';
import type { SavepointOutcome, SavepointSummary } from './receipt.ts';
import { filesToKeep, writeToKeep } from './stage-savepoint.ts';

interface SavepointOptions extends RunOptions, SettingsOf<'savepoint'> {
  /** Who the savepoint names as its creator. By default, `laketender`. */
  createdBy?: string | undefined;
}

/** Protects a write's files from every cleaner, so that the table can be restored to that write. */
export async function runSavepointCreation(
  handle: TableHandle,
  options: SavepointOptions,
): Promise<SavepointOutcome> {
  const cost = startMeter();
  const table = await openTableOf(handle);
  const { session } = await executionOn(table, handle, options);
  const time = writeToKeep(table, options.instant);
  const existing = unchanged(options.dryRun, `${time} has a savepoint already.`);
  if (hasSavepoint(table, time)) {
    if (!options.dryRun && lacksInflight(table, time))
      await session.exclusively('the savepoint', (hold) => addInflight(hold, time));
    return existing;
  }
  const { comment = '', createdBy = 'laketender' } = options;
  const staged = { time, comment, createdBy, createdMs: Date.now(), files: await filesToKeep(table, time) };
  if (options.dryRun) return { status: 'dry-run', plans: [await summaryOf(table, staged)], receipts: [] };

  const isCreated = await session.exclusively('the savepoint', async (hold) => {
    if (hasSavepoint(hold.table, time)) return false;
    // Listing is slow, so it is repeated under the lock only if files may have been deleted meanwhile.
    const isUnchanged = removalsIn(hold.table) === removalsIn(table);
    writeToKeep(hold.table, time);
    const files = isUnchanged ? staged.files : await filesToKeep(hold.table, time);
    options.signal?.throwIfAborted();
    await write(hold, { ...staged, files });
    return true;
  });
  return isCreated ? doneWith('created', await readBack(table, time), cost()) : existing;
}

function hasSavepoint({ timeline }: HudiTable, time: string): boolean {
  return timeline.instantAt(time, 'savepoint')?.state === 'completed';
}

/**
 * Whether a savepoint has its completed file but no inflight file, as after a crash between the two writes.
 */
function lacksInflight({ timeline }: HudiTable, time: string): boolean {
  const files = timeline.instantAt(time, 'savepoint')?.files;
  return files?.completed !== undefined && files.inflight === undefined;
}

async function addInflight({ storage, table }: LockedTable, time: string): Promise<void> {
  if (!lacksInflight(await reloadTable(table), time)) return;
  await storage.create(table.timeline.layout.pendingPath(time, 'savepoint', 'inflight'), Buffer.alloc(0));
}

function removalsIn({ timeline }: HudiTable): string {
  const removals = timeline.instants.filter(({ action }) =>
    ['clean', 'rollback', 'restore'].includes(action),
  );
  return removals.map(({ time }) => time).join();
}

/** Writes the completed file first, so that a crash leaves a whole savepoint or none. */
async function write(hold: LockedTable, savepoint: Savepoint): Promise<void> {
  const { layout } = hold.table.timeline;
  const path = layout.completedPath(savepoint.time, 'savepoint', hold.newInstantTime());
  await hold.verify();
  if (!(await hold.storage.create(path, encodeSavepoint(savepoint)))) {
    throw new LaketenderError(
      `${hold.storage.describe(path)} was written by someone who does not hold the lock.`,
    );
  }
  await addInflight(hold, savepoint.time);
}

async function readBack(opened: HudiTable, time: string): Promise<SavepointSummary> {
  const table = await reloadTable(opened);
  const instant = table.timeline.instantAt(time, 'savepoint');
  const summary = instant && (await summaryOf(table, await readSavepoint(table, instant)));
  if (summary?.missingFiles === 0) return summary;
  throw new LaketenderError(
    `${table.storage.location}: the savepoint ${time} or some of its files were deleted as we made it, so it ` +
      'cannot be restored to. Delete it.',
  );
}
