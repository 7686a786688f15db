import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import type { Executor } from '../service/executor.ts';
import { nothingToDo, RunRecord, type DrivenOutcome } from '../service/run-record.ts';
import { loadTableOf, type TableHandle } from '../service/table-handle.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { awaitVerdict, chooseRollbacks, judge, type RollbackOptions } from './choice.ts';
import { nativeRollback } from './native.ts';
import type { RollbackReceipt, RollbackSummary } from './receipt.ts';
import { sparkRollback } from './spark.ts';
import type { CheckedRollback, RollbackSteps } from './steps.ts';

type RollbackOutcome = DrivenOutcome<RollbackSummary, RollbackReceipt>;

/** Rolls back the named instant, or else finishes the pending rollbacks and rolls back every failed write. */
export const ROLLBACK_DRIVER: ServiceDriver<
  RollbackOptions,
  RollbackOutcome,
  RollbackSteps,
  CheckedRollback
> = {
  service: 'rollback',
  check,
  outcomeWithoutEngine: ({ targets, notes }, _handle, { engine }) =>
    Promise.resolve(targets.length === 0 && engine === 'spark' ? nothingToDo(notes) : undefined),
  steps: { native: nativeRollback, spark: sparkRollback },
  run: rollBack,
};

/** Chooses the targets here, since Hudi rolls back whatever it is told to. */
async function check(handle: TableHandle, options: RollbackOptions): Promise<CheckedRollback> {
  const table = await loadTableOf(handle);
  if (handle.writer.index !== undefined) await checkDeclaredIndex(table, handle.writer.index, []);
  const fileFinder = new RollbackFileFinder(table.storage);
  const watch = new LivenessWatch(fileFinder, { ...options, ...handle });
  return { ...(await chooseRollbacks(table, watch, options)), fileFinder, watch };
}

async function rollBack(
  executor: Executor,
  steps: RollbackSteps,
  options: RollbackOptions,
  { targets, notes, watch }: CheckedRollback,
): Promise<RollbackOutcome> {
  const { table, session } = await executor.execution();
  const record = new RunRecord(executor, planOf);
  record.notes.push(...notes);
  // All targets are staged first, so that refusals come before the first write, and the slow listing before
  // the lock is taken.
  const plans: RollbackSummary[] = [];
  for (const target of targets) plans.push(summaryOf(target, await steps.stage(table, target)));
  if (options.dryRun) return record.dryRun(plans);

  /** Judges the instant again under the lock, and rolls it back if it is still due. */
  const rollBackIfDue = async (time: string): Promise<void> => {
    await executor.startForLockedWork();
    for (;;) {
      const verdict = await session.exclusively(`the rollback of ${time}`, async (hold) => {
        const found = await judge(hold.table, time, watch, options);
        if (found.is === 'due') record.add(await steps.rollBack(hold, found.target));
        return found;
      });
      if (verdict.is === 'spared') record.notes.push(verdict.why);
      if (verdict.is !== 'early') return;
      if (!steps.persists) return void record.notes.push(`${time} was left, since ${verdict.why}.`);
      await awaitVerdict(table, time, watch, options);
    }
  };
  for (const { time } of targets) {
    const isRefused = !(await record.unlessRefused(() => rollBackIfDue(time)));
    if (isRefused && !steps.persists) break;
  }
  return record.outcome();
}

function summaryOf(
  { time, action, rollback }: RollbackTarget,
  { files, slices }: RollbackFiles,
): RollbackSummary {
  return {
    instant: rollback?.instant.time ?? null,
    rolledBack: { time, action },
    ...totalsOfFiles(files),
    rollbackLogs: slices.filter(({ uncancelled }) => uncancelled.length > 0).length,
  };
}

function planOf({ instant, rolledBack, before, after }: RollbackReceipt): RollbackSummary {
  return { instant, rolledBack, ...before, rollbackLogs: after.files };
}
