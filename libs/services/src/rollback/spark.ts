import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import { noteAsOurs } from '@laketender/table-format/instants/signature';
import { stageRollback } from '@laketender/table-format/rollback/roll-back-target';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { spelt } from '../spark/guards.ts';
import type { SparkJob } from '../spark/job.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { completedSince, duringHold } from '../spark/under-lock.ts';
import { partitionsWith, watchFiles } from '../spark/watch-files.ts';
import type { RollbackOptions } from './choice.ts';
import type { CheckedRollback, RollbackSteps } from './steps.ts';

export function sparkRollback(
  job: SparkJob,
  _options: RollbackOptions,
  { fileFinder }: CheckedRollback,
): RollbackSteps {
  return {
    stage: (table, target) => stage(table, target, fileFinder),
    persists: false,
    rollBack: (hold, target) => rollBack(job, hold, target, fileFinder),
  };
}

async function rollBack(
  job: SparkJob,
  hold: LockedTable,
  target: RollbackTarget,
  fileFinder: RollbackFileFinder,
): Promise<SparkReceipt | null> {
  const { onProgress } = await job.execution();
  const { time } = target;
  return duringHold(job, hold, async () => {
    const change = await watchFiles(
      hold.storage,
      partitionsWith(await stage(hold.table, target, fileFinder)),
    );
    onProgress(`Hudi is rolling back the ${target.action} ${time}`);
    // If the write left no markers, a marker-based rollback would find none of its files.
    const isMarked = (await hold.storage.listNames(`.hoodie/.temp/${time}`)).some(
      (name) => !name.startsWith('.laketender'),
    );
    await job.open(spelt(['rollback.using.markers'], isMarked));
    await hold.verify();
    await job.runToEnd(target.kind === 'compaction' ? 'roll_back_compaction' : 'roll_back', {
      instant: time,
    });
    const after = await reloadTable(hold.table);
    const { time: instant } = completedSince(hold.table, after, 'rollback');
    await noteAsOurs(hold, instant);
    await assertRolledBack(after, target, fileFinder);
    return {
      instant,
      plannedBy: target.rollback?.plannedBy ?? 'laketender',
      rolledBackAttempt: target.rollback?.instant.state === 'inflight',
      ...(await change()),
    };
  });
}

async function stage(
  table: HudiTable,
  target: RollbackTarget,
  fileFinder: RollbackFileFinder,
): Promise<RollbackFiles> {
  if (target.rollback) await refuseOutsidePaths(table, target.rollback.instant);
  return stageRollback(table, target, fileFinder);
}

async function assertRolledBack(
  table: HudiTable,
  target: RollbackTarget,
  fileFinder: RollbackFileFinder,
): Promise<void> {
  const state = table.timeline.writeAt(target.time)?.state;
  const { files } = await fileFinder.rollbackFilesOf(table, { ...target, instant: undefined });
  // Hudi may cancel a log rather than delete it.
  const left = files.find(({ name }) => parseBaseFileName(name));
  if (!left && state === (target.kind === 'compaction' ? 'requested' : undefined)) return;
  const finding = left ? `${joinPath(left.partition, left.name)} is still there` : `it is ${state ?? 'gone'}`;
  throw new VerificationError(
    `${table.storage.location}: Hudi has rolled back ${target.time}, but ${finding}.`,
  );
}
