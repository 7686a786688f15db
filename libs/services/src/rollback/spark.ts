import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import { noteAsOurs } from '@laketender/table-format/instants/signature';
import { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import { stageRollback } from '@laketender/table-format/rollback/roll-back-target';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { spelt } from '../spark/guards.ts';
import type { SparkJob } from '../spark/job.ts';
import { collecting, dryRunOf, type SparkOutcome } from '../spark/outcome.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { completedSince, underLockOnSpark } from '../spark/under-lock.ts';
import { partitionsWith, watchFiles } from '../spark/watch-files.ts';
import { chooseRollbacks, judge, type RollbackOptions } from './choice.ts';

export async function rollBackOnSpark(job: SparkJob, options: RollbackOptions): Promise<SparkOutcome> {
  const { table } = job.execution;
  const fileFinder = new RollbackFileFinder(table.storage);
  const watch = new LivenessWatch(fileFinder, options);
  const { targets, notes } = await chooseRollbacks(table, watch, options);
  const plans = [];
  for (const target of targets) {
    const { files } = await stage(table, target, fileFinder);
    const rolledBack = { time: target.time, action: target.action };
    plans.push({ instant: target.rollback?.instant.time ?? null, rolledBack, ...totalsOfFiles(files) });
  }
  if (options.dryRun) return dryRunOf(plans, notes);

  return collecting(notes, async (receipts) => {
    for (const { time } of targets) {
      const receipt = await underLockOnSpark(job, async (hold) => {
        // Check the instant again: Hudi rolls back whatever it is told to, and Spark took a while to start.
        const verdict = await judge(hold.table, time, watch, options);
        if (verdict.is !== 'due') {
          notes.push(verdict.is === 'spared' ? verdict.why : `${time} was left, since ${verdict.why}.`);
          return null;
        }
        const { target } = verdict;
        const change = await watchFiles(
          hold.storage,
          partitionsWith(await stage(hold.table, target, fileFinder)),
        );
        job.execution.onProgress(`Hudi is rolling back the ${target.action} ${time}`);
        // If the write left no markers, a marker-based rollback would find none of its files.
        const isMarked = (await hold.storage.listNames(`.hoodie/.temp/${time}`)).some(
          (name) => !name.startsWith('.laketender'),
        );
        await job.open(spelt(['rollback.using.markers'], isMarked));
        await hold.verify();
        await job.runToEnd(target.kind === 'compaction' ? 'roll_back_compaction' : 'roll_back', {
          instant: time,
        });
        const after = await job.table();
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
      if (receipt) receipts.push(receipt);
    }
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
