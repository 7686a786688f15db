import { messageOf, RefusedError } from '@laketender/common/errors';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { pendingRollbacksOf } from '@laketender/table-format/rollback/targets';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { indexesOf, spelt } from '../spark/guards.ts';
import type { SparkJob } from '../spark/job.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { completedSince, duringHold } from '../spark/under-lock.ts';
import { partitionsWith, watchFiles } from '../spark/watch-files.ts';
import { checkSavepointedFiles, type StagedRestore } from './restore-plan.ts';
import type { RestoreSteps } from './steps.ts';

const REBUILT =
  'The metadata table no longer reaches back to the savepoint, so it is built anew, with the same indexes.';

export function sparkRestore(job: SparkJob): RestoreSteps {
  return {
    check: async (table, { savepoint }) =>
      (await checkRestore(table, savepoint)).isRebuilt ? [REBUILT] : [],
    restore: (hold, staged) => restore(job, hold, staged),
  };
}

async function restore(
  job: SparkJob,
  hold: LockedTable,
  staged: StagedRestore,
): Promise<SparkReceipt | null> {
  const { onProgress } = await job.execution();
  const { savepoint } = staged;
  return duringHold(job, hold, async () => {
    const { isRebuilt } = await checkRestore(hold.table, savepoint);
    onProgress(`Hudi is restoring to ${savepoint}`);
    const indexes = await indexesOf(hold.table);
    const change = await watchFiles(hold.storage, partitionsWith(staged.rollbackFiles));
    await hold.verify();
    if (isRebuilt) await job.runToEnd('drop_metadata_table');
    await job.open();
    await job.runToEnd('restore', { savepoint });
    if (isRebuilt) {
      await job.open({ ...indexes, ...spelt(['metadata.index.async'], false) });
      await job.runToEnd('build_metadata_table');
    }
    const after = await reloadTable(hold.table);
    const { time } = completedSince(hold.table, after, 'restore');
    await assertRestored(after, savepoint);
    return {
      instant: time,
      plannedBy: staged.plannedBy,
      rolledBackAttempt: staged.pending?.state === 'inflight',
      ...(await change()),
    };
  });
}

/** Refuses a restore that Hudi could not do safely, and returns whether the metadata table must be built anew. */
async function checkRestore(table: HudiTable, savepoint: string): Promise<{ isRebuilt: boolean }> {
  for (const { instant } of await pendingRollbacksOf(table)) await refuseOutsidePaths(table, instant);
  return { isRebuilt: await needsRebuilding(table, savepoint) };
}

/** Hudi deletes a metadata table whose oldest compaction, or whose timeline, begins after the savepoint. */
async function needsRebuilding(table: HudiTable, savepoint: string): Promise<boolean> {
  const writes = (await openMetadataTable(table))?.timeline.completedWrites ?? [];
  const compaction = writes.find(({ action }) => action === 'commit');
  if ((compaction?.time ?? '') < savepoint && (writes[0]?.time ?? '') <= savepoint) return false;
  const defined = table.config.metadataPartitions.find((name) => /^(secondary|expr|func)_index_/.test(name));
  if (defined === undefined) return true;
  throw new RefusedError(
    `${table.storage.location}: to restore ${savepoint}, Hudi must build the metadata table anew, and would lose ` +
      `the index ${defined}. Drop that index first, and create it again afterwards.`,
  );
}

async function assertRestored(table: HudiTable, savepoint: string): Promise<void> {
  const { completedWrites, pendingWrites } = table.timeline;
  const saved = table.timeline.writeAt(savepoint)?.completionTime ?? savepoint;
  try {
    // Hudi releases differ on whether to undo a write that overlapped the savepointed one, so only writes
    // that began after that one completed count here.
    const later = [...completedWrites, ...pendingWrites].find(({ time }) => time > saved);
    if (later) throw new VerificationError(`the later ${later.action} ${later.time} is still there`);
    await checkSavepointedFiles(table, savepoint);
  } catch (error) {
    const message = `${table.storage.location}: Hudi's restore to ${savepoint} failed verification: ${messageOf(error)}`;
    throw new VerificationError(message, { cause: error });
  }
}
